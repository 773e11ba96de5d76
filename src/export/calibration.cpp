#include "export/calibration.h"

#include <opencv2/core.hpp>
#include <set>

#include "data/image_file.h"
#include "engine/batches.h"
#include "export/onnx_file.h"
#include "export/session.h"

namespace boxwright::exporting {
namespace {

constexpr const char* kExtremes = "extremes";

// [2 * values]: how far each goes below zero, and above it.
void output_extremes(Graph& graph, const Values& values) {
  Values extremes;
  for (const Value& value : values) {
    const auto reduced = [&](const char* op) { return graph.reshape(graph.add(op, {value}), {1}); };
    extremes.push_back(graph.add("Neg", {reduced("ReduceMin")}));
    extremes.push_back(reduced("ReduceMax"));
  }
  graph.outputs.clear();
  graph.output({kExtremes, at::kFloat, {std::ssize(extremes)}},
               graph.add("Relu", {graph.join(extremes)}));
}

std::string mean_name(const Value& value) { return "mean of " + value; }

std::set<Value> output_channel_means(Graph& graph) {
  std::set<Value> maps;
  for (const Node& node : graph.nodes) {
    if (node.op == "Conv") maps.insert(node.inputs[0]);
  }
  for (const Value& map : maps) {
    graph.output({mean_name(map), at::kFloat, {mean_name(map)}},
                 graph.add("ReduceMean", {map}, {{"axes", Integers{0, 2, 3}}, {"keepdims", 0}}));
  }
  return maps;
}

at::Tensor drawn(const std::string& file, const Canvas& canvas, Size size) {
  cv::Mat image = decode_image(file);
  if (canvas.size_for(size_of(image)) != size) image = image.t();
  const Size own = canvas.size_for(size_of(image));  // A square image cannot be turned to fit.
  const at::Tensor pixels = at::empty({own.height, own.width, 3}, at::kByte);
  cv::Mat target = pixels_in(pixels);
  canvas.draw(image, target);
  return (own == size ? pixels : pixels.transpose(0, 1)).unsqueeze(0);
}

}  // namespace

Ranges measure_ranges(Graph graph, const Values& values, std::span<const std::string> images,
                      const Canvas& canvas, Size size, int threads) {
  constexpr int64_t kBatch = 8;
  output_extremes(graph, values);
  const std::set<Value> maps = output_channel_means(graph);
  const Session session(serialize(std::move(graph), {}), "the export", threads);
  std::vector<at::Tensor> of_images;
  Ranges ranges;
  for (const std::string& file : images) {
    const NamedTensors measured = session.run(drawn(file, canvas, size));
    of_images.push_back(measured.at(kExtremes));
    for (const Value& map : maps) {
      const at::Tensor share = measured.at(mean_name(map)) / std::ssize(images);
      at::Tensor& means = ranges[map].means;
      means = means.defined() ? means + share : share;
    }
  }
  std::vector<at::Tensor> of_batches;
  for (const at::Tensor& batch : at::stack(of_images).split(kBatch))
    of_batches.push_back(batch.amax(0));
  const at::Tensor reaches = at::stack(of_batches).mean(0);
  for (const auto* reach = reaches.const_data_ptr<float>(); const Value& value : values) {
    ranges[value].low = -reach[0];
    ranges[value].high = reach[1];
    reach += 2;
  }
  return ranges;
}

}  // namespace boxwright::exporting
