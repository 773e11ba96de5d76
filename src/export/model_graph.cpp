#include "export/model_graph.h"

#include <nlohmann/json.hpp>

#include "export/signature.h"
#include "export/trace.h"
#include "export/translator.h"
#include "ops/dispatch.h"

namespace boxwright::exporting {
namespace {

constexpr int64_t kRecordedBatch = 2;  // A batch of one would pass for a broadcast.
constexpr const char* kBatch = "batch";

// Canvas::placed_size, as (height, width).
Value placed_size(Graph& graph, const Value& shape, const Canvas& canvas) {
  Value whole = graph.integers({canvas.size.height, canvas.size.width});
  if (canvas.fit == Canvas::Fit::stretch) return whole;
  const Value other = graph.pick(shape, 0, {2, 1});
  const Value product = graph.add("Mul", {graph.pick(shape, 0, {1, 2}),
                                          graph.integers({canvas.size.width, canvas.size.height})});
  const Value half = graph.add("Div", {other, graph.integers({2})});
  const Value beside = graph.add("Div", {graph.add("Add", {product, half}), other});
  return graph.add("Max", {graph.add("Min", {beside, whole}), graph.integers({1})});
}

struct Placement {
  Value pixels;  // float32 [B, H, W, 3]
  Value size;
};

// Canvas::draw.
Placement draw_canvas(Graph& graph, const Value& images, const Canvas& canvas) {
  const auto [width, height] = canvas.size;
  const Value shape = graph.add("Shape", {images});
  const Value placed = placed_size(graph, shape, canvas);
  const Value sizes = graph.join({graph.pick(shape, 0, {0}), placed, graph.integers({3})});
  const Value resized =
      graph.add("Resize", {graph.cast(images, at::kFloat), "", "", sizes}, {{"mode", "linear"}});
  const Value margins = graph.add("Sub", {graph.integers({height, width}), placed});
  const Value pads = graph.join({graph.integers({0, 0, 0, 0, 0}), margins, graph.integers({0})});
  const Value padded =
      graph.add("Pad", {graph.add("Round", {resized}), pads, graph.scalar(Canvas::kGrey)});
  // This tells a compiler that sizes are fixed from here on.
  return {graph.add("Reshape", {padded, graph.integers({-1, height, width, 3})}), placed};
}

at::Tensor ids_of(std::span<const Class> classes) {
  constexpr int64_t kLargestExactFloat = 1 << 24;
  Integers values;
  for (const Class& item : classes) values.push_back(item.id);
  const at::Tensor ids = at::tensor(values);
  return ids.equal(ids.clamp(-kLargestExactFloat, kLargestExactFloat)) ? ids.to(at::kFloat) : ids;
}

// Canvas::to_image. A box that lay wholly in the padding goes, and the rest move up.
void output_detections(Translator& of, const ops::Kept& kept, const Value& placed,
                       std::span<const Class> classes) {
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
  const auto in_order = [&](const Value& value) {
    return graph.add("GatherND", {value, graph.unsqueeze(best[1], 2)}, {{"batch_dims", 1}});
  };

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
}

Port port_like(const std::string& name, const at::Tensor& tensor, const Dimension& batch) {
  Port port{name, at::kFloat, {tensor.sizes().begin(), tensor.sizes().end()}};
  port.shape[0] = batch;
  return port;
}

Metadata metadata_of(ModelInfo info, const Trace& trace, bool is_raw) {
  // A shipped file should say no more of its training images than `eval` needs to know their set.
  info.holdout.witnesses.resize(std::min<size_t>(info.holdout.witnesses.size(), 32));
  Metadata metadata = to_metadata(info);
  metadata[kFormKey] = is_raw ? kRawForm : "complete";
  if (const auto& rule = trace.suppression) {
    metadata[kSuppressionKey] = nlohmann::json{
        {"max_iou", rule->max_iou},
        {"min_score", rule->min_score},
        {"limit", rule->limit},
        {"softness",
         rule->softness}}.dump();
  }
  return metadata;
}

}  // namespace

ModelGraph make_graph(const TrainedModel& model, const ExportOptions& options) {
  const ops::ReferenceScope references;
  const ModelInfo& info = model.info;
  const at::Tensor images =
      at::zeros({kRecordedBatch, info.canvas.size.height, info.canvas.size.width, 3}, at::kByte);
  const Trace trace(*model.network.model, images);

  ModelGraph result{Graph(), metadata_of(info, trace, options.raw)};
  Graph& graph = result.graph;
  const Dimension batch = options.raw ? Dimension(1) : Dimension(kBatch);
  const Placement canvas =
      options.raw
          ? Placement{graph.input(port_like(kRawInput, images, batch))}
          : draw_canvas(graph, graph.input({kInput, at::kByte, {batch, "height", "width", 3}}),
                        info.canvas);
  result.probes.emplace_back(port_like(kCanvasProbe, images, batch), canvas.pixels);

  Translator translator(graph);
  translator.bind(images, canvas.pixels);
  translator.translate(trace.calls);
  const bool ends_in_nms = trace.suppression && !options.raw;
  for (const auto& [name, tensor] : trace.raw) {
    if (ends_in_nms) {
      result.probes.emplace_back(port_like(name, tensor, batch), translator(tensor));
    } else {
      graph.output(port_like(name, tensor, batch), translator(tensor));
    }
  }
  if (ends_in_nms)
    output_detections(translator, trace.decoded.detections, canvas.size, info.classes);
  graph.prune();
  if (options.fp16) graph.halve_weights();
  return result;
}

}  // namespace boxwright::exporting
