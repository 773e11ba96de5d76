#include "engine/validation.h"

#include "core/stop_signal.h"

#include "engine/batches.h"
#include "engine/evaluate.h"

namespace boxwright {
namespace {

struct Stopped : std::exception {};

// Also notes, for each image, the losses of its batch.
class ValidatingPredictor : public CanvasPredictor {
 public:
  ValidatingPredictor(const TrainedModel& model, at::ScalarType precision, const Images& images,
                      std::span<Losses> losses)
      : CanvasPredictor(model.info),
        model_(*model.network.model),
        precision_(precision),
        images_(images),
        losses_(losses) {}

 private:
  Decoded run(const at::Tensor& canvases, std::span<Subject* const> batch) const override {
    if (stop_is_requested()) throw Stopped();
    const NamedTensors outputs = model_.forward({canvases, {}}, {false, precision_});
    for (const auto& [name, term] : model_.loss(outputs, targets_of(batch))) {
      for (const Subject* subject : batch) losses_[subject->index][name] = term.item<double>();
    }
    return model_.decode(outputs);
  }

  Targets targets_of(std::span<Subject* const> batch) const {
    std::vector<std::vector<Object>> objects;
    std::vector<int64_t> labels;
    for (const Subject* subject : batch) {
      const Image& image = images_[subject->index];
      const Size placed = info.canvas.placed_size(image.size);
      labels.push_back(image.label);
      for (Object& object : objects.emplace_back(image.objects))
        object.box = object.box.scaled(1.0 * placed.width / image.size.width,
                                       1.0 * placed.height / image.size.height);
    }
    return make_targets(objects, labels);
  }

  const Model& model_;
  at::ScalarType precision_;
  const Images& images_;
  std::span<Losses> losses_;
};

}  // namespace

std::optional<EvaluationEvent> validate(const TrainedModel& model, const Images& images,
                                        const Runtime& runtime) {
  std::vector<Losses> losses(images.size());
  std::vector<Prediction> predictions;
  try {
    predictions = predict_all(ValidatingPredictor(model, runtime.precision, images, losses), images,
                              runtime.threads);
  } catch (const Stopped&) {
    return std::nullopt;
  }
  EvaluationEvent event{{}, evaluate(model.info, images, predictions)};
  const double threshold = event.evaluation.threshold().value_or(kFallbackThreshold);
  event.diagnosis = diagnose(model.info.task(), images, predictions, threshold);
  for (const Losses& of_image : losses) {
    for (const auto& [name, value] : of_image)
      event.losses[name] += value / static_cast<double>(images.size());
  }
  return event;
}

}  // namespace boxwright
