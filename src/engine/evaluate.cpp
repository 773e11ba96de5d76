#include "engine/evaluate.h"

#include "core/error.h"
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

std::vector<Prediction> predict_all(const Predictor& predictor, const Images& images, int threads) {
  std::vector<std::string> files;
  for (const Image& image : images) files.push_back(image.file);
  std::vector<Prediction> predictions;
  const auto keep = [&](Subject& subject) {
    if (!subject.problem.empty()) throw InputError("{}", subject.problem);
    predictions.push_back(std::move(subject.prediction));
  };
  predict_files(predictor, files, {threads, 1}, {{}, keep});
  return predictions;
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
