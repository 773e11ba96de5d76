#include "export/model_graph.h"

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "export/calibration.h"
#include "export/signature.h"
#include "export/translator.h"
#include "ops/dispatch.h"

namespace boxwright::exporting {
namespace {

constexpr int64_t kRecordedBatch = 2;  // A batch of one would pass for a broadcast.
constexpr const char* kBatch = "batch";

Value is_portrait(Graph& graph, const Value& shape) {
  return graph.add("Greater", {graph.pick(shape, 0, {1}), graph.pick(shape, 0, {2})});
}

// Canvas::placed_size, as (height, width).
Value placed_size(Graph& graph, const Value& shape, const Canvas& canvas) {
  const auto [width, height] = canvas.bounds.value_or(canvas.size);
  Value whole = graph.integers({height, width});
  if (canvas.fit == Canvas::Fit::stretch) return whole;
  if (canvas.bounds)
    whole = graph.add("Where", {is_portrait(graph, shape), graph.integers({width, height}), whole});
  const Value other = graph.pick(shape, 0, {2, 1});
  const Value product =
      graph.add("Mul", {graph.pick(shape, 0, {1, 2}), graph.pick(whole, 0, {1, 0})});
  const Value half = graph.add("Div", {other, graph.integers({2})});
  const Value beside = graph.add("Div", {graph.add("Add", {product, half}), other});
  return graph.add("Max", {graph.add("Min", {beside, whole}), graph.integers({1})});
}

struct Placement {
  Value pixels;  // float32 [B, H, W, 3]
  Value size;
};

// Canvas::draw.
Placement draw_canvas(Graph& graph, const Value& images, const Canvas& canvas, Size size) {
  const auto [width, height] = size;
  const Value shape = graph.add("Shape", {images});
  const Value placed = placed_size(graph, shape, canvas);
  const Value sizes = graph.join({graph.pick(shape, 0, {0}), placed, graph.integers({3})});
  const Value resized =
      graph.add("Resize", {graph.cast(images, at::kFloat), "", "", sizes}, {{"mode", "linear"}});
  const Value margins = graph.add("Sub", {graph.integers({height, width}), placed});
  const Value pads = graph.join({graph.integers({0, 0, 0, 0, 0}), margins, graph.integers({0})});
  // Pad takes one value for all channels. A runtime adds a grey far sooner than three levels.
  const at::Tensor levels = at::tensor(at::ArrayRef<uint8_t>(canvas.padding)).to(at::kFloat);
  const bool is_grey = std::ranges::count(canvas.padding, canvas.padding[0]) == 3;
  const Value colour = graph.constant(is_grey ? levels[0] : levels);
  const Value padded = graph.add(
      "Add", {graph.add("Pad", {graph.add("Sub", {graph.add("Round", {resized}), colour}), pads}),
              colour});
  // This tells a compiler that sizes are fixed from here on.
  return {graph.reshape(padded, {-1, height, width, 3}), placed};
}

at::Tensor ids_of(std::span<const Class> classes) {
  constexpr int64_t kLargestExactFloat = 1 << 24;
  Integers values;
  for (const Class& item : classes) values.push_back(item.id);
  const at::Tensor ids = at::tensor(values);
  return ids.equal(ids.clamp(-kLargestExactFloat, kLargestExactFloat)) ? ids.to(at::kFloat) : ids;
}

// Canvas::to_image. A box that lay wholly in the padding goes, and the rest move up.
void output_detections(Translator& of, const Decoded& decoded, const Value& placed,
                       std::span<const Class> classes) {
  const ops::Kept& kept = decoded.detections;
  Graph& graph = of.graph;
  const int64_t rows = kept.scores.size(1);
  const Value zero = graph.scalar(0);
  const Value shares = graph.add("Div", {graph.pick(of(kept.objects.boxes), 2, {1, 0, 3, 2}),
                                         graph.cast(graph.join({placed, placed}), at::kFloat)});
  const Value clipped = graph.add("Clip", {shares, zero, graph.scalar(1)});
  const Value sides =
      graph.add("Sub", {graph.slice(clipped, 2, 2, 4), graph.slice(clipped, 2, 0, 2)});
  const Value shorter = graph.add("ReduceMin", {sides}, {{"axes", Integers{2}}, {"keepdims", 0}});
  const Value scores =
      graph.add("Where", {graph.add("Greater", {shorter, zero}), of(kept.scores), zero});
  const Values best = graph.add_many(2, "TopK", {scores, graph.integers({rows})});
  const Value is_real = graph.add("Greater", {best[0], zero});
  const auto in_order = [&](const Value& value) { return graph.rows_at(value, best[1]); };

  const at::Tensor ids = ids_of(classes);
  const Value kept_ids = graph.add("Gather", {of(ids), in_order(of(kept.objects.labels))});
  graph.output({kBoxes, at::kFloat, {kBatch, rows, 4}},
               graph.add("Where", {graph.unsqueeze(is_real, 2), in_order(clipped), zero}));
  graph.output({kScores, at::kFloat, {kBatch, rows}}, best[0]);
  graph.output({kClasses, ids.scalar_type(), {kBatch, rows}},
               graph.add("Where", {is_real, kept_ids, graph.scalar(0, ids.scalar_type())}));
  graph.output({kCount, at::kFloat, {kBatch}},
               graph.add("ReduceSum", {graph.cast(is_real, at::kFloat), graph.integers({1})},
                         {{"keepdims", 0}}));
  if (const at::Tensor& masks = decoded.masks; masks.defined()) {
    graph.output(
        {kMasks, at::kFloat, {kBatch, rows, masks.size(2), masks.size(3)}},
        graph.add("Where", {graph.reshape(is_real, {-1, rows, 1, 1}), in_order(of(masks)), zero}));
  }
}

Port port_like(const std::string& name, const at::Tensor& tensor, const Dimension& batch) {
  Port port{name, at::kFloat, {tensor.sizes().begin(), tensor.sizes().end()}};
  port.shape[0] = batch;
  return port;
}

Port probe_like(const std::string& name, const at::Tensor& tensor, at::ScalarType type) {
  Port port{name, type};
  for (int64_t side = 0; side < tensor.dim(); ++side)
    port.shape.emplace_back(formatted("{}.{}", name, side));
  return port;
}

Metadata metadata_of(ModelInfo info, bool is_raw) {
  // A shipped file should say no more of its training images than `eval` needs to know their set.
  info.holdout.witnesses.resize(std::min<size_t>(info.holdout.witnesses.size(), 32));
  Metadata metadata = to_metadata(info);
  metadata[kFormKey] = is_raw ? kRawForm : "complete";
  return metadata;
}

std::string to_text(const ops::Suppression& rule) {
  return nlohmann::json{{"max_iou", rule.max_iou},
                        {"min_score", rule.min_score},
                        {"limit", rule.limit},
                        {"softness", rule.softness},
                        {"class_limit", rule.class_limit}}
      .dump();
}

}  // namespace

std::string probe_name(size_t choice, size_t tensor) {
  return formatted("choice.{}.{}", choice, tensor);
}

std::vector<at::Tensor> tensors_of(const Call& choice) {
  std::vector<at::Tensor> all;
  for (const c10::IValue& argument : choice.arguments)
    std::ranges::copy(tensors_in(argument), std::back_inserter(all));
  std::ranges::copy(choice.results, std::back_inserter(all));
  return all;
}

ModelGraph::ModelGraph(const TrainedModel& model, const ExportOptions& options)
    : metadata(metadata_of(model.info, options.raw)) {
  const Canvas& canvas = model.info.canvas;
  const bool turns = canvas.bounds && canvas.size != canvas.size.turned();
  if (turns && options.raw)
    throw InputError(
        "--raw has one input shape, but with input.short_side this model has two. Leave out "
        "--raw.");
  add_branch(model, options, canvas.size);
  if (turns) add_branch(model, options, canvas.size.turned());
}

void ModelGraph::add_branch(const TrainedModel& model, const ExportOptions& options, Size size) {
  const ops::KernelScope references(ops::Kernels::reference);
  const Batch batch{.images = at::zeros({kRecordedBatch, size.height, size.width, 3}, at::kByte),
                    .placed = at::ones({kRecordedBatch, 2})};
  const Model& network = *model.network.model;
  std::vector<Call> calls;
  Decoded decoded;
  observe([&] { decoded = network.decode(network.forward(batch, {})); },
          [&](Call call) { calls.push_back(std::move(call)); });
  if (options.raw && std::ranges::count(calls, kNmsName, &Call::name) > 1) {
    throw InputError("--raw leaves NMS out, but {} needs it between its stages. Leave out --raw.",
                     model.info.options.name);
  }

  auto& [graph, probes] =
      branches_.emplace_back(Branch{Graph(branches_.empty() ? "" : "portrait_")});
  const Dimension rows = options.raw ? Dimension(1) : Dimension(kBatch);
  const Placement canvas =
      options.raw ? Placement{graph.input(port_like(kRawInput, batch.images, rows)),
                              graph.integers({size.height, size.width})}
                  : draw_canvas(graph,
                                graph.input({kInput,
                                             options.takes_floats ? at::kFloat : at::kByte,
                                             {rows, "height", "width", 3}}),
                                model.info.canvas, size);
  Translator of(graph);
  of.bind(batch.images, canvas.pixels);
  of.bind(batch.placed,
          graph.unsqueeze(graph.cast(graph.pick(canvas.size, 0, {1, 0}), at::kFloat), 0));
  of.translate(calls);

  probes.emplace_back(probe_like(kCanvasProbe, batch.images, at::kFloat), canvas.pixels);
  for (size_t choice = 0; const Call& call : calls) {
    if (!call.is_choice()) continue;
    for (size_t i = 0; const at::Tensor& tensor : tensors_of(call))
      probes.emplace_back(probe_like(probe_name(choice, i++), tensor, tensor.scalar_type()),
                          of(tensor));
    ++choice;
  }

  const auto output = [&](const char* name, const at::Tensor& tensor) {
    graph.output(port_like(name, tensor, rows), of(tensor));
  };
  if (decoded.probabilities.defined()) {
    output(kProbabilities, decoded.probabilities);
  } else {
    const Call& nms = *std::ranges::find(calls.rbegin(), calls.rend(), kNmsName, &Call::name);
    metadata[kSuppressionKey] = to_text(suppression_in(nms));
    if (options.raw) {
      output(kRawBoxes, nms.arguments[0].toTensor());
      output(kRawScores, nms.arguments[1].toTensor());
    } else {
      output_detections(of, decoded, canvas.size, model.info.classes);
    }
  }
  if (options.fp16) graph.halve_weights();
}

void ModelGraph::quantize(std::span<const std::string> images, const Canvas& canvas, int threads) {
  for (Size size = canvas.size; Branch& branch : branches_) {
    Graph& graph = branch.graph;
    graph.prune();
    branch.probes.clear();
    round_to_int8(graph,
                  measure_ranges(graph, values_to_round(graph), images, canvas, size, threads));
    size = size.turned();
  }
}

Graph ModelGraph::graph(bool with_probes) const {
  std::vector<Graph> graphs;
  for (const Branch& branch : branches_) {
    Graph& graph = graphs.emplace_back(branch.graph);
    if (!with_probes) continue;
    for (const auto& [port, value] : branch.probes) graph.output(port, value);
  }
  if (graphs.size() == 1) return graphs[0];
  Graph whole("whole_");
  const Value shape = whole.add("Shape", {whole.input(graphs[0].inputs[0])});
  whole.output_either(is_portrait(whole, shape), graphs[1], graphs[0]);
  return whole;
}

}  // namespace boxwright::exporting
