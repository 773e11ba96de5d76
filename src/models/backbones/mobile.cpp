#include "models/backbones/mobile.h"

#include "models/backbones/stack.h"

namespace boxwright {
namespace {

using Kind = MobileDesign::Kind;

class Builder {
 public:
  Builder(const MobileDesign& design, const BackboneContext& context, Stack& stack)
      : design_(design),
        context_(context),
        stack_(stack),
        width_(design.width * context.options.width) {}

  void build() {
    const Scope& scope = context_.scope;
    const bool keeps_stem = is_v3() && width_ < 0.75;
    stack_.add({conv_layer(scope / "conv_stem", scope / "bn1",
                           {3, whole_channels(design_.stem * (keeps_stem ? 1 : width_)), 3, 2},
                           design_.activation)});
    for (size_t stage = 0; stage < design_.stages.size(); ++stage) {
      size_t index = 0;
      for (MobileDesign::Blocks blocks : design_.stages[stage]) {
        for (int i = 0; i < std::ceil(blocks.count * design_.depth); ++i, blocks.stride = 1)
          add_block(scope / "blocks" / stage / index++, blocks);
      }
    }
    add_head(scope);
  }

 private:
  bool is_v3() const { return design_.head == MobileDesign::Head::after_pooling; }

  void add_head(const Scope& scope) {
    if (design_.head == MobileDesign::Head::wide && context_.ending != Ending::maps) {
      const bool keeps_head =
          design_.activation == Activation::relu6 && width_ < 1;  // MobileNetV2 does.
      const int64_t channels = whole_channels(design_.head_channels * (keeps_head ? 1 : width_));
      stack_.add({conv_layer(scope / "conv_head", scope / "bn2", {stack_.outputs(), channels},
                             design_.activation)});
    } else if (is_v3() && context_.ending == Ending::classifier) {
      stack_.add_after_pooling(biased_conv(
          scope / "conv_head", {stack_.outputs(), whole_channels(design_.head_channels)},
          design_.activation));
    }
  }

  ConvLayer spatial(const Scope& scope, const char* norm, int64_t channels,
                    const MobileDesign::Blocks& block) const {
    ConvLayer layer =
        conv_layer(scope / "conv_dw", scope / norm, depthwise(channels, block.size, block.stride),
                   block.activation.value_or(design_.activation));
    if (!block.is_excited) return layer;
    const double quarter = static_cast<double>(channels) / 4;
    const int64_t hidden =
        is_v3() ? whole_channels(quarter) : std::llround(quarter / block.expansion);
    const ConvLayer reduce = plain_conv(scope / "se" / "conv_reduce", {channels, hidden}, 0);
    const ConvLayer expand = plain_conv(scope / "se" / "conv_expand", {hidden, channels}, 0);
    layer.excitation = {reduce.weight, reduce.bias, expand.weight, expand.bias, is_v3()};
    return layer;
  }

  void add_block(const Scope& scope, const MobileDesign::Blocks& block) {
    const Activation activation = block.activation.value_or(design_.activation);
    const int64_t inputs = stack_.outputs();
    const int64_t wide = whole_channels(static_cast<double>(inputs) * block.expansion);
    const int64_t outputs = whole_channels(block.channels * width_);
    const bool has_skip = !design_.is_v1 && block.stride == 1 && inputs == outputs;
    const auto layer = [&](const char* conv, const char* norm, const ConvShape& shape) {
      return conv_layer(scope / conv, scope / norm, shape, activation);
    };
    const auto last = [&](const char* conv, const char* norm) {
      return conv_layer(scope / conv, scope / norm, {wide, outputs},
                        design_.is_v1 ? activation : Activation::none, has_skip ? 0 : 1);
    };
    if (block.kind == Kind::conv) {
      stack_.add({layer("conv", "bn1", {inputs, outputs, block.size, block.stride})}, has_skip);
    } else if (block.kind == Kind::separable) {
      stack_.add({spatial(scope, "bn1", inputs, block), last("conv_pw", "bn2")}, has_skip);
    } else if (block.kind == Kind::fused) {
      stack_.add({layer("conv_exp", "bn1", {inputs, wide, block.size, block.stride}),
                  last("conv_pwl", "bn2")},
                 has_skip);
    } else {
      Chain layers{layer("conv_pw", "bn1", {inputs, wide}), spatial(scope, "bn2", wide, block),
                   last("conv_pwl", "bn3")};
      if (context_.ending == Ending::ssd && block.stride == 2 &&
          stack_.level() == kCoarsestLevel - 1) {
        stack_.add({layers[0]});
        layers.erase(layers.begin());
      }
      stack_.add(layers, has_skip);
    }
  }

  const MobileDesign& design_;
  const BackboneContext& context_;
  Stack& stack_;
  double width_;
};

}  // namespace

std::unique_ptr<Backbone> build_mobile(const MobileDesign& design, const BackboneContext& context) {
  auto stack = std::make_unique<Stack>(context);
  Builder(design, context, *stack).build();
  return stack;
}

}  // namespace boxwright
