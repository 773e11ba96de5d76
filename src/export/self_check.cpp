#include "export/self_check.h"

#include <opencv2/imgproc.hpp>

#include "core/error.h"
#include "engine/batches.h"
#include "export/onnx_file.h"
#include "export/onnx_predictor.h"
#include "export/session.h"
#include "export/signature.h"

namespace boxwright::exporting {
namespace {

// Coloured blotches, which excite a network more as a photograph does than noise would.
at::Tensor generate_images(int64_t count, Size size) {
  at::Tensor images = at::empty({count, size.height, size.width, 3}, at::kByte);
  cv::RNG random(size.width);
  for (int64_t i = 0; i < count; ++i) {
    cv::Mat coarse(size.height / 16 + 2, size.width / 16 + 2, CV_8UC3);
    random.fill(coarse, cv::RNG::UNIFORM, 0, 256);
    const cv::Mat pixels = pixels_in(images[i]);
    cv::resize(coarse, pixels, pixels.size(), 0, 0, cv::INTER_CUBIC);
  }
  return images;
}

at::Tensor draw_canvases(const at::Tensor& images, const Canvas& canvas) {
  const Size size = canvas.size_for(Batch{images}.size());
  at::Tensor drawn = at::empty({images.size(0), size.height, size.width, 3}, at::kByte);
  for (int64_t i = 0; i < images.size(0); ++i) {
    cv::Mat pixels = pixels_in(drawn[i]);
    canvas.draw(pixels_in(images[i]), pixels);
  }
  return drawn;
}

void require_near(std::string_view what, const at::Tensor& exported, const at::Tensor& native,
                  double limit, std::string_view remedy) {
  const double difference = exported.sizes() == native.sizes()
                                ? (exported - native).abs().max().item<double>()
                                : INFINITY;
  if (difference <= limit) return;
  throw Failure(
      "Nothing was written: the export differs from the model in its {} by {:.3g}, where {:.3g} is "
      "allowed. {}",
      what, difference, limit, remedy);
}

// A value that lies halfway between two levels may round either way.
void require_same_pixels(const at::Tensor& exported, const at::Tensor& native) {
  require_near("resized image", exported, native, /*limit=*/1, "Please report it.");
  require_near("share of changed pixels", (exported - native).abs().mean(), at::zeros({}),
               /*limit=*/0.001, "Please report it.");
}

// The share of the detections that have no equal among the others.
double unmatched_share(std::span<const Detection> detections, std::span<const Detection> others) {
  constexpr double kPixels = 0.05;
  const auto is_unmatched = [&](const Detection& one) {
    return std::ranges::none_of(others, [&](const Detection& other) {
      const Box& a = one.box;
      const Box& b = other.box;
      return one.label == other.label && std::abs(one.score - other.score) <= 1e-5 * one.score &&
             std::abs(a.x - b.x) + std::abs(a.y - b.y) + std::abs(a.width - b.width) +
                     std::abs(a.height - b.height) <
                 kPixels;
    });
  };
  return static_cast<double>(std::ranges::count_if(detections, is_unmatched)) /
         std::max(static_cast<double>(detections.size()), 1.0);
}

void require_same(std::span<const Detection> exported, std::span<const Detection> native,
                  double most_unmatched) {
  const double share =
      std::max(unmatched_share(native, exported), unmatched_share(exported, native));
  if (share <= most_unmatched) return;
  throw Failure(
      "Nothing was written: {:.0f}% of the export's detections differ from the model's. Please "
      "report it.",
      100 * share);
}

// `tensors` are the graph's: boxes and scores, and then the results.
void check_suppression(const std::vector<at::Tensor>& tensors, const ops::Suppression& rule,
                       Size size) {
  // An overlap that lies on the limit may round to either side of it.
  constexpr double kMostUnmatched = 0.05;
  const Decoded native{ops::nms(tensors[0], tensors[1], rule)};
  const Decoded exported{{{tensors[2], tensors[3], tensors[4]}, tensors[5]}};
  for (int64_t image = 0; image < tensors[0].size(0); ++image)
    require_same(detections_of(exported, image, {size}, size),
                 detections_of(native, image, {size}, size), kMostUnmatched);
}

// The model's results where it makes the graph's choices, and those calls.
std::pair<Decoded, std::vector<Call>> follow(const Model& model, const Batch& batch,
                                             const NamedTensors& outputs) {
  Decoded decoded;
  std::vector<Call> choices;
  observe([&] { decoded = model.decode(model.forward(batch, {})); },
          [&](Call call) {
            if (!call.is_choice()) return;
            const Call& choice = choices.emplace_back(std::move(call));
            for (size_t i = tensors_of(choice).size() - choice.results.size();
                 const at::Tensor& result : choice.results)
              result.copy_(outputs.at(probe_name(choices.size() - 1, i++)));
          });
  return {decoded, choices};
}

void check_on(const at::Tensor& images, const Session& session, const TrainedModel& model,
              const ExportOptions& options) {
  const ModelInfo& info = model.info;
  const at::Tensor canvases = draw_canvases(images, info.canvas).to(at::kFloat);
  const NamedTensors outputs = session.run(options.raw ? canvases : images);
  require_same_pixels(outputs.at(kCanvasProbe), canvases);
  const auto require_close = [&](std::string_view what, const at::Tensor& exported,
                                 const at::Tensor& native) {
    require_near(what, exported, native,
                 (options.fp16 ? 0.05 : 0.001) * native.abs().max().item<double>(),
                 options.fp16 ? "Leave out --fp16." : "Please report it.");
  };

  const Size size = Batch{images}.size();
  const Size placed = options.raw ? info.canvas.size : info.canvas.placed_size(size);
  const Batch batch{
      .images = outputs.at(kCanvasProbe).to(at::kByte),
      .placed = at::tensor({placed.width, placed.height}).to(at::kFloat).unsqueeze(0)};
  const auto [decoded, choices] = follow(*model.network.model, batch, outputs);
  for (size_t choice = 0; choice < choices.size(); ++choice) {
    const Call& call = choices[choice];
    std::vector<at::Tensor> exported;
    for (const at::Tensor& native : tensors_of(call)) {
      exported.push_back(outputs.at(probe_name(choice, exported.size())));
      if (native.is_floating_point())
        require_close(call.name == kNmsName ? "boxes or scores" : "inner values", exported.back(),
                      native);
    }
    if (call.name == kNmsName) check_suppression(exported, suppression_in(call), batch.size());
  }

  if (decoded.probabilities.defined())
    require_close(kProbabilities, outputs.at(kProbabilities), decoded.probabilities);
  if (decoded.masks.defined())
    require_close("masks", outputs.at(kMasks),
                  decoded.masks * decoded.detections.objects.is_real().unsqueeze(2).unsqueeze(3));
  if (!outputs.contains(kBoxes)) return;
  for (int64_t image = 0; image < images.size(0); ++image)
    require_same(read_detections(outputs, image, info.classes, size),
                 detections_of(decoded, image, info.canvas, size), /*most_unmatched=*/0.02);
}

}  // namespace

void check_against_model(const ModelGraph& made, const TrainedModel& model,
                         const ExportOptions& options, int threads) {
  const Session session(serialize(made.graph(/*with_probes=*/true), {}), "the export", threads);
  const int side = std::max(model.info.canvas.size.width, model.info.canvas.size.height);
  check_on(generate_images(options.raw ? 1 : 3, {side * 3 / 2 + 1, side}), session, model, options);
  check_on(generate_images(1, {side / 2 + 3, side - 5}), session, model, options);
}

}  // namespace boxwright::exporting
