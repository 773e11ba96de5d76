#include "models/necks/neck.h"

namespace boxwright {
namespace {

class Pyramid : public Neck {
 public:
  Pyramid(const Scope& scope, const Backbone& backbone, const PyramidOptions& options)
      : passes_smoothed_(options.passes_smoothed) {
    const int64_t width = options.width;
    first_level = options.first_level;
    channels.assign(options.last_level - first_level + 1, width);
    BlockOptions blocks = options.blocks;
    // Without normalisation, the only activations are those between the coarse maps.
    if (!blocks.norm) between_extras_ = std::exchange(blocks.activation, Activation::none);
    const Channels inputs = backbone.channels(first_level);
    for (size_t i = 0; i < inputs.size(); ++i) {
      laterals_.push_back(
          {biased_conv(scope / "lateral" / i, {inputs[i], width}, Activation::none)});
      const bool is_smoothed = !blocks.norm || i + 1 < inputs.size();
      outputs_.push_back(is_smoothed ? blocks.block(scope / "output" / i, width, width) : Chain());
    }
    for (size_t i = 0; i < channels.size() - inputs.size(); ++i)
      extras_.push_back(options.subsamples && !blocks.norm
                            ? Chain()
                            : blocks.block(scope / "extra" / i, width, width, 2));
  }

  Maps operator()(Maps maps, bool training) const override {
    at::Tensor merged;
    for (size_t i = maps.size(); i-- > 0;) {
      merged = ops::conv_chain(maps[i], laterals_[i], training,
                               merged.defined() ? upsampled(merged, maps[i]) : merged);
      maps[i] = run(outputs_[i], merged, training);
      if (passes_smoothed_) merged = maps[i];
    }
    for (size_t i = 0; i < extras_.size(); ++i) {
      const at::Tensor& last = maps.back();
      maps.push_back(
          extras_[i].empty()
              ? at::max_pool2d(last, {1, 1}, {2, 2})
              : run(extras_[i], i == 0 ? last : ops::activate(last, between_extras_), training));
    }
    return maps;
  }

 private:
  bool passes_smoothed_;
  std::vector<Chain> laterals_;
  std::vector<Chain> outputs_;
  std::vector<Chain> extras_;
  Activation between_extras_ = Activation::none;
};

}  // namespace

void PyramidOptions::describe(Schema& schema) {
  schema.field("width", width, "Channels in the neck and the heads")
      .multiple_of(8)
      .between(8, 1024);
  schema.field("first_level", first_level, "The finest map has a stride of 2 to this power")
      .between(kFinestLevel, kCoarsestLevel);
  schema.field("last_level", last_level, "Likewise the coarsest").between(kCoarsestLevel, 8);
  schema.field("wide", is_wide,
               "Whether it reads the wide layer that ends a MobileNetV2 or an EfficientNet");
  schema.field("passes_smoothed", passes_smoothed,
               "Whether a finer map builds on the coarser one's output, as in TensorFlow");
  blocks.describe(schema);
}

std::unique_ptr<Neck> PyramidOptions::build(const Scope& scope, const Backbone& backbone) const {
  return std::make_unique<Pyramid>(scope, backbone, *this);
}

}  // namespace boxwright
