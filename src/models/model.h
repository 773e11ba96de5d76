#pragma once

#include <map>
#include <memory>

#include "config/schema.h"
#include "core/format.h"
#include "data/dataset.h"
#include "device/constants.h"
#include "models/backbones/backbone.h"
#include "ops/masks.h"
#include "ops/nms.h"

namespace boxwright {

struct Targets {
  ops::LabelledBoxes objects;  // These two have at least one row, for detection.
  ops::LabelledBoxes ignored;  // Regions in which a class is neither rewarded nor punished.
  at::Tensor labels;           // [B, 2], for classification: a picture may mix two images.
  at::Tensor label_weights;    // [B, 2]
  ops::ObjectMasks masks;
};

struct Batch {
  at::Tensor images;  // uint8 RGB [B, H, W, 3]
  Targets targets;    // Only where a loss is wanted.
  at::Tensor seeds;   // With the targets: [B], int64 under 2^32, for a model's random choices.
  at::Tensor placed;  // fp32 [B, 2], if the images fill only this width and height of their canvas.

  Size size() const { return {static_cast<int>(images.size(2)), static_cast<int>(images.size(1))}; }
  // fp32 [B or 1, 1, 4]: the width and height that the images fill, twice.
  at::Tensor limits() const {
    const at::Tensor sides = placed.defined() ? placed
                                              : constant(at::tensor({size().width, size().height}),
                                                         images.options().dtype(at::kFloat))
                                                    .unsqueeze(0);
    return at::cat({sides, sides}, 1).unsqueeze(1);
  }
};

struct Mode {
  bool training = false;
  at::ScalarType precision = at::kFloat;  // Of the maps. Weights and losses keep their own.
};

using NamedTensors = std::map<std::string, at::Tensor>;

// The name of one of several outputs of a kind.
inline std::string key(std::string_view name, size_t index) {
  return formatted("{}.{}", name, index);
}

struct Decoded {
  ops::Kept detections;      // For detection.
  at::Tensor probabilities;  // [B, C], for classification.
  at::Tensor masks;          // [B, M, S, S], if it has any: probabilities on a grid over each box.
};

// All that training, evaluation and export know of a network.
class Model {
 public:
  virtual ~Model() = default;

  virtual NamedTensors forward(const Batch& batch, Mode mode) const = 0;
  // Scalars, which training adds up. Whatever they are divided by goes through comm::total.
  virtual NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const = 0;
  virtual Decoded decode(const NamedTensors& outputs) const = 0;

  // Whether its loss reads values back, so that no graph can hold a step.
  virtual bool waits_for_the_host() const { return false; }
};

// What a model is built for.
struct ModelContext {
  Scope scope;
  const BackboneKind& backbone;
  BackboneOptions backbone_options;
  int64_t classes = 0;
  int64_t max_detections = 0;

  std::unique_ptr<Backbone> make_backbone(Ending ending) const {
    return backbone.build({backbone_options.scope_in(scope), backbone_options, ending});
  }
};

// A kind of model, holding its options.
class Family {
 public:
  virtual ~Family() = default;

  virtual Task task() const = 0;
  virtual bool has_masks() const = 0;
  virtual void describe(Schema& schema) = 0;
  virtual std::unique_ptr<Model> build(const ModelContext& context) const = 0;
};

template <class Kind, class Options, Task kTask>
class FamilyOf : public Family {
 public:
  explicit FamilyOf(Options options) : options_(std::move(options)) {}

  Task task() const override { return kTask; }
  bool has_masks() const override {
    if constexpr (requires { options_.mask; }) return options_.mask.has_value();
    return false;
  }
  void describe(Schema& schema) override { options_.describe(schema); }
  std::unique_ptr<Model> build(const ModelContext& context) const override {
    return std::make_unique<Kind>(context, options_);
  }

 private:
  Options options_;
};

using FamilyMaker = std::function<std::unique_ptr<Family>()>;

// Makes the family, with these as its options' defaults.
template <class Kind, Task kTask = Task::detection, class Options>
FamilyMaker family_of(const Options& defaults) {
  return [defaults] { return std::make_unique<FamilyOf<Kind, Options, kTask>>(defaults); };
}

}  // namespace boxwright
