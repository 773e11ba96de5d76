#include "export/calibration.h"

#include <opencv2/core.hpp>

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
  const Session session(serialize(std::move(graph), {}), "the export", threads);
  std::vector<at::Tensor> of_images;
  for (const std::string& file : images)
    of_images.push_back(session.run(drawn(file, canvas, size)).at(kExtremes));
  std::vector<at::Tensor> of_batches;
  for (const at::Tensor& batch : at::stack(of_images).split(kBatch))
    of_batches.push_back(batch.amax(0));
  const at::Tensor means = at::stack(of_batches).mean(0);
  Ranges ranges;
  for (const auto* reach = means.const_data_ptr<float>(); const Value& value : values) {
    ranges[value] = {-reach[0], reach[1]};
    reach += 2;
  }
  return ranges;
}

}  // namespace boxwright::exporting
