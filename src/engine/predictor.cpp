#include "engine/predictor.h"

#include <mutex>

#include "engine/batch_tensors.h"
#include "engine/batches.h"

namespace boxwright {
namespace {

class NativePredictor : public CanvasPredictor {
 public:
  NativePredictor(TrainedModel model, const Runtime& runtime)
      : CanvasPredictor(model.info),
        model_(model.network.model),
        device_(runtime.device),
        precision_(runtime.precision) {
    model.network.move_to(device_, precision_);
  }

 private:
  Decoded run(const Batch& batch, std::span<Subject* const> /*subjects*/) const override {
    return decode_on(device_, batch, [&](const Batch& sent) {
      return model_->decode(model_->forward(sent, {false, precision_}));
    });
  }

  std::shared_ptr<const Model> model_;
  at::Device device_;
  at::ScalarType precision_;
};

}  // namespace

cv::Mat CanvasPredictor::prepare(const cv::Mat& image) const {
  cv::Mat pixels;
  info.canvas.draw(image, pixels);
  return pixels;
}

void CanvasPredictor::predict(std::span<Subject* const> batch) const {
  std::map<int, std::vector<Subject*>> by_width;
  for (Subject* subject : batch) by_width[subject->prepared.cols].push_back(subject);
  for (const auto& [width, alike] : by_width) predict_alike(alike);
}

void CanvasPredictor::predict_alike(std::span<Subject* const> subjects) const {
  const c10::InferenceMode inference;
  const int64_t count = std::ssize(subjects);
  const auto [width, height] = info.canvas.size_for(subjects[0]->size);
  const Batch batch{.images = at::empty({count, height, width, 3}, at::kByte),
                    .placed = at::empty({count, 2})};
  for (int64_t i = 0; i < count; ++i) {
    subjects[i]->prepared.copyTo(pixels_in(batch.images[i]));
    const Size placed = info.canvas.placed_size(subjects[i]->size);
    batch.placed[i].copy_(at::tensor({placed.width, placed.height}));
  }
  const Decoded decoded = run(batch, subjects);
  for (int64_t i = 0; i < count; ++i) {
    Prediction& prediction = subjects[i]->prediction;
    if (info.task() == Task::detection) {
      prediction.detections = detections_of(decoded, i, info.canvas, subjects[i]->size);
    } else {
      prediction.probabilities = row_of(decoded.probabilities, i);
    }
  }
}

std::unique_ptr<Predictor> make_native_predictor(const TrainedModel& model,
                                                 const Runtime& runtime) {
  return std::make_unique<NativePredictor>(model, runtime);
}

Decoded decode_on(at::Device device, const Batch& batch,
                  const std::function<Decoded(const Batch&)>& decode) {
  // A GPU runs one batch at a time anyway, and each that waited would hold its maps there.
  static std::mutex turns;
  const auto turn = device.is_cpu() ? std::unique_lock<std::mutex>() : std::unique_lock(turns);
  const c10::DeviceGuard guard(device);
  const Batch sent = uploaded(batch, device);  // It must outlive the work that reads it.
  Decoded decoded = decode(sent);
  auto& [objects, scores, rows] = decoded.detections;
  for (at::Tensor* tensor : {&objects.boxes, &objects.labels, &objects.counts, &scores, &rows,
                             &decoded.probabilities, &decoded.masks}) {
    if (tensor->defined())
      *tensor = tensor->to(at::kCPU, tensor->is_floating_point() ? at::kFloat : at::kLong);
  }
  return decoded;
}

std::vector<Detection> detections_of(const Decoded& decoded, int64_t image, const Canvas& canvas,
                                     Size size) {
  const ops::Kept& kept = decoded.detections;
  const auto boxes = kept.objects.boxes.accessor<float, 3>()[image];
  const auto labels = kept.objects.labels.accessor<int64_t, 2>()[image];
  const auto scores = kept.scores.accessor<float, 2>()[image];
  std::vector<Detection> detections;
  for (int64_t i = 0; i < kept.objects.counts.accessor<int64_t, 1>()[image]; ++i) {
    const Box box = canvas.to_image(
        Box::from_corners(boxes[i][0], boxes[i][1], boxes[i][2], boxes[i][3]), size);
    if (box.empty()) continue;
    detections.push_back({box, scores[i], static_cast<int>(labels[i])});
    if (decoded.masks.defined())
      detections.back().mask = mask_over(box, decoded.masks[image][i], size);
  }
  return detections;
}

Mask mask_over(const Box& box, const at::Tensor& probabilities, Size size) {
  const at::Tensor grid = probabilities.contiguous();
  return Mask::from_grid(std::span(grid.const_data_ptr<float>(), grid.numel()), box, size);
}

std::vector<float> row_of(const at::Tensor& probabilities, int64_t image) {
  const at::Tensor row = probabilities[image].contiguous();
  return {row.data_ptr<float>(), row.data_ptr<float>() + row.numel()};
}

}  // namespace boxwright
