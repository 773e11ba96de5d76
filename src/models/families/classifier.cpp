#include "comm/tensors.h"
#include "models/layers.h"
#include "models/presets.h"

namespace boxwright {
namespace {

struct ClassifierOptions {
  double label_smoothing = 0.1;

  void describe(Schema& schema) {
    schema.field("label_smoothing", label_smoothing, "Share of a target spread over all classes")
        .between(0, 1);
  }
};

class Classifier : public Model {
 public:
  Classifier(const ModelContext& context, const ClassifierOptions& options)
      : options_(options),
        backbone_(context.make_backbone(Ending::classifier)),
        head_((context.scope / "head").by_class(), backbone_->pooled_channels(), context.classes) {}

  NamedTensors forward(const Batch& batch, Mode mode) const override {
    const at::Tensor map =
        backbone_->forward(batch.images, mode.training, mode.precision, kCoarsestLevel)[0];
    return {{"logits", head_(backbone_->pool(map, mode.training))}};
  }

  NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const override {
    const at::Tensor each = at::cross_entropy_loss(
        outputs.at("logits").repeat({2, 1}), targets.labels.t().flatten(), {}, at::Reduction::None,
        /*ignore_index=*/-1, options_.label_smoothing);
    const at::Tensor sum = (each * targets.label_weights.t().flatten()).sum();
    return {{"class", sum / comm::total(at::full_like(sum, targets.labels.size(0)))}};
  }

  Decoded decode(const NamedTensors& outputs) const override {
    return {{}, outputs.at("logits").softmax(1)};
  }

 private:
  ClassifierOptions options_;
  std::unique_ptr<Backbone> backbone_;
  Linear head_;
};

}  // namespace

std::vector<Preset> classifier_presets() {
  return Preset{"classifier", "Image classifier",
                family_of<Classifier, Task::classification>(ClassifierOptions())}
      .on_every_backbone({});
}

}  // namespace boxwright
