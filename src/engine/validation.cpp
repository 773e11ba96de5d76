#include "engine/validation.h"

#include "comm/values.h"
#include "core/stop_signal.h"
#include "data/placement.h"
#include "engine/batches.h"
#include "engine/evaluate.h"
#include "metrics/voc.h"

namespace boxwright {
namespace {

struct Stopped : std::exception {};

// Also notes, for each image of the rank's share, the losses of its batch.
class ValidatingPredictor : public CanvasPredictor {
 public:
  ValidatingPredictor(const TrainedModel& model, const Runtime& runtime, const Images& images,
                      size_t first, std::span<Losses> losses)
      : CanvasPredictor(model.info),
        model_(*model.network.model),
        runtime_(runtime),
        images_(images),
        first_(first),
        losses_(losses) {}

 private:
  Decoded run(const Batch& given, std::span<Subject* const> subjects) const override {
    if (stop_is_requested()) throw Stopped();
    std::vector<Truth> truths;
    for (const Subject* subject : subjects) truths.push_back(truth_of(first_ + subject->index));
    Batch batch = make_batch(given.images, truths);
    batch.placed = given.placed;
    return decode_on(runtime_.device, batch, [&](const Batch& sent) {
      const NamedTensors outputs = model_.forward(sent, {false, runtime_.precision});
      for (const auto& [name, term] : model_.loss(outputs, sent.targets)) {
        const auto value = term.item<double>();
        for (const Subject* subject : subjects) losses_[subject->index][name] = value;
      }
      return model_.decode(outputs);
    });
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
  const Runtime& runtime_;
  const Images& images_;
  size_t first_;
  std::span<Losses> losses_;
};

}  // namespace

std::optional<EvaluationEvent> validate(const TrainedModel& model, const Images& images,
                                        const Runtime& runtime, bool with_voc) {
  const comm::Share share = images_to_predict(images.size());
  std::vector<Losses> losses(share.count);
  std::vector<Prediction> predictions;
  bool is_stopped = false;
  try {
    predictions = predict_share(ValidatingPredictor(model, runtime, images, share.first, losses),
                                images, runtime.threads);
  } catch (const Stopped&) {
    is_stopped = true;
  }
  if (comm::any(is_stopped)) return std::nullopt;
  predictions = all_ranks_predictions(std::move(predictions));
  EvaluationEvent event{{}, evaluate(model.info, images, predictions)};
  if (with_voc) add_voc_figures(images, predictions, event.evaluation);
  const double threshold = event.evaluation.threshold().value_or(kFallbackThreshold);
  event.diagnosis = diagnose(model.info.task(), images, predictions, threshold);
  for (const Losses& of_image : comm::joined(std::move(losses))) {
    for (const auto& [name, value] : of_image)
      event.losses[name] += value / static_cast<double>(images.size());
  }
  return event;
}

}  // namespace boxwright
