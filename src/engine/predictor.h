#pragma once

#include "engine/model_file.h"
#include "engine/runtime.h"

namespace boxwright {

// An image on its way through a predictor.
struct Subject {
  size_t index = 0;  // In the list of files.
  std::string file;
  std::optional<int64_t> frame;  // Of a video, from 0.
  Size size;
  cv::Mat pixels;
  cv::Mat prepared;
  Prediction prediction;
  fs::path copy;        // Where an output has saved it, if one has.
  std::string problem;  // Why it could not be read, if it could not.
};

// Both calls are safe on any thread.
class Predictor {
 public:
  explicit Predictor(ModelInfo model_info) : info(std::move(model_info)) {}
  virtual ~Predictor() = default;

  virtual cv::Mat prepare(const cv::Mat& image) const = 0;
  // Fills in the predictions, with boxes in each image's own pixels.
  virtual void predict(std::span<Subject* const> batch) const = 0;

  const ModelInfo info;
};

// One whose network sees the canvas, and answers in its pixels.
class CanvasPredictor : public Predictor {
 public:
  using Predictor::Predictor;

  cv::Mat prepare(const cv::Mat& image) const override;
  void predict(std::span<Subject* const> batch) const override;

 private:
  void predict_alike(std::span<Subject* const> subjects) const;
  virtual Decoded run(const Batch& batch, std::span<Subject* const> subjects) const = 0;
};

// Moves the model's tensors to the runtime's device.
std::unique_ptr<Predictor> make_native_predictor(const TrainedModel& model, const Runtime& runtime);

// Takes the batch to the device, and brings the results back in fp32.
Decoded decode_on(at::Device device, const Batch& batch,
                  const std::function<Decoded(const Batch&)>& decode);

// One image's part of a batch's results.
std::vector<Detection> detections_of(const Decoded& decoded, int64_t image, const Canvas& canvas,
                                     Size size);
// From probabilities [S, S] that span the box.
Mask mask_over(const Box& box, const at::Tensor& probabilities, Size size);
std::vector<float> row_of(const at::Tensor& probabilities, int64_t image);

}  // namespace boxwright
