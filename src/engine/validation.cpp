#include "engine/validation.h"

#include "core/stop_signal.h"
#include "data/placement.h"
#include "engine/batches.h"
#include "engine/evaluate.h"
#include "metrics/voc.h"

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
  Decoded run(const Batch& given, std::span<Subject* const> subjects) const override {
    if (stop_is_requested()) throw Stopped();
    std::vector<Truth> truths;
    for (const Subject* subject : subjects) truths.push_back(truth_of(subject->index));
    Batch batch = make_batch(given.images, truths);
    batch.placed = given.placed;
    const NamedTensors outputs = model_.forward(batch, {false, precision_});
    for (const auto& [name, term] : model_.loss(outputs, batch.targets)) {
      for (const Subject* subject : subjects) losses_[subject->index][name] = term.item<double>();
    }
    return model_.decode(outputs);
  }

  Truth truth_of(size_t index) const {
    const Image& image = images_[index];
    const Placement placement{box_of(info.canvas.placed_size(image.size))};
    Truth truth{image.objects, image.label, Random(index)};
    for (Object& object : truth.objects) {
      object.box = placement.placed(object.box, image.size);
      if (!object.outline) continue;
      object.outline = Outline::of_mask(
          placement.placed(*object.outline, image.size, info.canvas.size_for(image.size)));
    }
    return truth;
  }

  const Model& model_;
  at::ScalarType precision_;
  const Images& images_;
  std::span<Losses> losses_;
};

}  // namespace

std::optional<EvaluationEvent> validate(const TrainedModel& model, const Images& images,
                                        const Runtime& runtime, bool with_voc) {
  std::vector<Losses> losses(images.size());
  std::vector<Prediction> predictions;
  try {
    predictions = predict_all(ValidatingPredictor(model, runtime.precision, images, losses), images,
                              runtime.threads);
  } catch (const Stopped&) {
    return std::nullopt;
  }
  EvaluationEvent event{{}, evaluate(model.info, images, predictions)};
  if (with_voc) add_voc_figures(images, predictions, event.evaluation);
  const double threshold = event.evaluation.threshold().value_or(kFallbackThreshold);
  event.diagnosis = diagnose(model.info.task(), images, predictions, threshold);
  for (const Losses& of_image : losses) {
    for (const auto& [name, value] : of_image)
      event.losses[name] += value / static_cast<double>(images.size());
  }
  return event;
}

}  // namespace boxwright
