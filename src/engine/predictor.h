#pragma once

#include <functional>

#include "engine/model_file.h"

namespace boxwright {

// An image on its way through a predictor.
struct Subject {
  size_t index = 0;  // In the list of files.
  Size size;
  cv::Mat pixels;  // The whole image, if it was asked for.
  cv::Mat prepared;
  Prediction prediction;
  std::string problem;  // Why it could not be read, if it could not.
};

class Predictor {
 public:
  virtual ~Predictor() = default;

  virtual const ModelInfo& info() const = 0;
  // The part of the work that any thread may do, ahead of time.
  virtual cv::Mat prepare(const cv::Mat& image) const = 0;
  // Fills in the predictions, with boxes in each image's own pixels.
  virtual void predict(std::span<Subject* const> batch) const = 0;
};

// The model must outlive it.
std::unique_ptr<Predictor> make_native_predictor(const TrainedModel& model,
                                                 at::ScalarType precision);

enum class Pixels : uint8_t { discard, keep };

// Streams the files through the predictor in bounded memory, and hands over batches in order.
void predict_files(const Predictor& predictor, std::span<const std::string> files,
                   int loader_threads, Pixels pixels,
                   const std::function<void(std::span<Subject>)>& receive);

}  // namespace boxwright
