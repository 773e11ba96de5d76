#include "models/layers.h"
#include "models/model.h"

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
        backbone_(context.backbone.build(context.scope / "backbone", Backbone::Ending::classifier)),
        head_((context.scope / "head").by_class(), backbone_->channels().back(), context.classes) {}

  NamedTensors forward(const Batch& batch, Mode mode) const override {
    const at::Tensor map = backbone_->forward(batch.images, mode.training, mode.precision).back();
    return {{"logits", head_(map.permute({0, 2, 3, 1}).mean({1, 2}))}};
  }

  NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const override {
    return {{"class",
             at::cross_entropy_loss(outputs.at("logits"), targets.labels, {}, at::Reduction::Mean,
                                    /*ignore_index=*/-1, options_.label_smoothing)}};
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

std::unique_ptr<Family> make_classifier_family() {
  return std::make_unique<FamilyOf<Classifier, ClassifierOptions, Task::classification>>();
}

}  // namespace boxwright
