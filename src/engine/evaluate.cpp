#include "engine/evaluate.h"

#include "comm/values.h"
#include "core/error.h"
#include "engine/prediction_json.h"
#include "engine/prediction_stream.h"
#include "metrics/classification.h"
#include "metrics/coco.h"

namespace boxwright {
namespace {

// COCO's limit would cap the recall of a perfect model on images as crowded as these.
bool is_too_crowded_for_coco(const Images& images) {
  return std::ranges::any_of(images, [](const Image& image) {
    std::map<int, int> counts;
    return std::ranges::any_of(image.objects, [&](const Object& object) {
      return ++counts[object.label] > kCocoDetectionLimit;
    });
  });
}

}  // namespace

comm::Share images_to_predict(size_t count) {
  const comm::Share batches = comm::share_of((count + kPredictionBatch - 1) / kPredictionBatch);
  const size_t first = std::min(batches.first * kPredictionBatch, count);
  return {first, std::min(batches.count * kPredictionBatch, count - first)};
}

std::vector<Prediction> predict_share(const Predictor& predictor, const Images& images,
                                      int threads) {
  const comm::Share share = images_to_predict(images.size());
  std::vector<std::string> files;
  for (const Image& image : std::span(images).subspan(share.first, share.count))
    files.push_back(image.file);
  std::vector<Prediction> predictions;
  const auto keep = [&](Subject& subject) {
    if (!subject.problem.empty()) throw InputError("{}", subject.problem);
    predictions.push_back(std::move(subject.prediction));
  };
  predict_files(predictor, files, {threads, 1}, {{}, keep});
  return predictions;
}

std::vector<Prediction> all_ranks_predictions(std::vector<Prediction> own) {
  return comm::joined(std::move(own));
}

Evaluation evaluate(const ModelInfo& info, const Images& images,
                    std::span<const Prediction> predictions) {
  if (info.task() == Task::classification)
    return evaluate_labels(images, predictions, info.classes);
  const int limit =
      is_too_crowded_for_coco(images) ? std::numeric_limits<int>::max() : kCocoDetectionLimit;
  Evaluation evaluation = evaluate_boxes(images, predictions, info.classes, limit);
  if (info.options.has_masks() && has_outlines(images))
    evaluation.mask = evaluate_masks(images, predictions, info.classes, limit);
  return evaluation;
}

}  // namespace boxwright
