#include "engine/predictor.h"

#include "engine/batches.h"

namespace boxwright {
namespace {

class NativePredictor : public CanvasPredictor {
 public:
  NativePredictor(const TrainedModel& model, at::ScalarType precision)
      : CanvasPredictor(model.info), model_(model.network.model), precision_(precision) {}

 private:
  Decoded run(const at::Tensor& canvases, std::span<Subject* const> /*batch*/) const override {
    return model_->decode(model_->forward({canvases, {}}, {false, precision_}));
  }

  std::shared_ptr<const Model> model_;
  at::ScalarType precision_;
};

}  // namespace

cv::Mat CanvasPredictor::prepare(const cv::Mat& image) const {
  cv::Mat pixels;
  info.canvas.draw(image, pixels);
  return pixels;
}

void CanvasPredictor::predict(std::span<Subject* const> batch) const {
  const c10::InferenceMode inference;
  const auto [width, height] = info.canvas.size;
  const at::Tensor canvases = at::empty({std::ssize(batch), height, width, 3}, at::kByte);
  for (int64_t i = 0; i < std::ssize(batch); ++i) batch[i]->prepared.copyTo(pixels_in(canvases[i]));
  const Decoded decoded = run(canvases, batch);
  for (int64_t i = 0; i < std::ssize(batch); ++i) {
    Prediction& prediction = batch[i]->prediction;
    if (info.task() == Task::detection) {
      prediction.detections = detections_of(decoded.detections, i, info.canvas, batch[i]->size);
    } else {
      prediction.probabilities = row_of(decoded.probabilities, i);
    }
  }
}

std::unique_ptr<Predictor> make_native_predictor(const TrainedModel& model,
                                                 at::ScalarType precision) {
  return std::make_unique<NativePredictor>(model, precision);
}

std::vector<Detection> detections_of(const ops::Kept& kept, int64_t image, const Canvas& canvas,
                                     Size size) {
  const auto boxes = kept.objects.boxes.accessor<float, 3>()[image];
  const auto labels = kept.objects.labels.accessor<int64_t, 2>()[image];
  const auto scores = kept.scores.accessor<float, 2>()[image];
  std::vector<Detection> detections;
  for (int64_t i = 0; i < kept.objects.counts.accessor<int64_t, 1>()[image]; ++i) {
    const Box box = canvas.to_image(
        Box::from_corners(boxes[i][0], boxes[i][1], boxes[i][2], boxes[i][3]), size);
    if (!box.empty()) detections.push_back({box, scores[i], static_cast<int>(labels[i])});
  }
  return detections;
}

std::vector<float> row_of(const at::Tensor& probabilities, int64_t image) {
  const at::Tensor row = probabilities[image].contiguous();
  return {row.data_ptr<float>(), row.data_ptr<float>() + row.numel()};
}

}  // namespace boxwright
