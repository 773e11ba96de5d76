#include "export/self_check.h"

#include <opencv2/imgproc.hpp>

#include "core/error.h"
#include "engine/batches.h"
#include "export/onnx_file.h"
#include "export/onnx_predictor.h"
#include "export/session.h"
#include "export/signature.h"
#include "export/trace.h"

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
  at::Tensor drawn =
      at::empty({images.size(0), canvas.size.height, canvas.size.width, 3}, at::kByte);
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

// A model that keeps only its peaks may take either of two neighbours that are as good as equal.
at::Tensor but_for_swapped_peaks(const at::Tensor& exported, const at::Tensor& native) {
  if (exported.sizes() != native.sizes()) return exported;
  const at::Tensor is_swapped = (exported == 0) != (native == 0);
  const auto peaks = native.count_nonzero().item<int64_t>();
  const bool are_few = 2 * peaks < native.numel() && 10 * is_swapped.sum().item<int64_t>() <= peaks;
  return are_few ? at::where(is_swapped, native, exported) : exported;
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

void check_detections(const NamedTensors& outputs, const ops::Suppression& rule,
                      const ModelInfo& info, Size size) {
  // An overlap that lies on the limit may round to either side of it.
  constexpr double kMostUnmatched = 0.05;
  const ops::Kept kept = ops::nms(outputs.at(kRawBoxes), outputs.at(kRawScores), rule);
  for (int64_t image = 0; image < kept.scores.size(0); ++image) {
    const auto native = detections_of(kept, image, info.canvas, size);
    const auto exported = read_detections(outputs, image, info.classes, size);
    const double share =
        std::max(unmatched_share(native, exported), unmatched_share(exported, native));
    if (share > kMostUnmatched) {
      throw Failure(
          "Nothing was written: {:.0f}% of the export's detections differ from the model's. "
          "Please report it.",
          100 * share);
    }
  }
}

}  // namespace

void check_against_model(const ModelGraph& made, const TrainedModel& model,
                         const ExportOptions& options, int threads) {
  Graph probed = made.graph;
  for (const auto& [port, value] : made.probes) probed.output(port, value);
  const Session session(serialize(probed, {}), "the export", threads);
  const double tolerance = options.fp16 ? 0.05 : 0.001;  // Of a tensor's largest value.
  const char* remedy = options.fp16 ? "Leave out --fp16." : "Please report it.";

  const Canvas& canvas = model.info.canvas;
  const int side = std::max(canvas.size.width, canvas.size.height);
  for (const auto& [count, size] : {std::pair{options.raw ? 1 : 3, Size{side * 3 / 2 + 1, side}},
                                    std::pair{1, Size{side / 2 + 3, side - 5}}}) {
    const at::Tensor images = generate_images(count, size);
    const at::Tensor canvases = draw_canvases(images, canvas).to(at::kFloat);
    const NamedTensors outputs = session.run(options.raw ? canvases : images);
    require_same_pixels(outputs.at(kCanvasProbe), canvases);

    const Trace native(*model.network.model, outputs.at(kCanvasProbe).to(at::kByte));
    for (const auto& [name, tensor] : native.raw) {
      require_near(
          name,
          name == kRawScores ? but_for_swapped_peaks(outputs.at(name), tensor) : outputs.at(name),
          tensor, tolerance * tensor.abs().max().item<double>(), remedy);
    }
    if (native.suppression && !options.raw)
      check_detections(outputs, *native.suppression, model.info, size);
  }
}

}  // namespace boxwright::exporting
