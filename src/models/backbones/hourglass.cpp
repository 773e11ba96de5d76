// Newell et al., "Stacked Hourglass Networks", with the sizes of Law and Deng's "CornerNet".

#include "core/format.h"
#include "models/backbones/backbone.h"

namespace boxwright {
namespace {

constexpr auto kChannels = std::to_array<double>({256, 256, 384, 384, 384, 512});

class Residuals {
 public:
  // The first has the stride. `outputs` has the channels of each.
  Residuals(const Scope& scope, int64_t inputs, const Channels& outputs, int64_t stride = 1) {
    for (const int64_t channels : outputs) {
      const Scope own = scope / blocks_.size();
      const bool projects = stride > 1 || inputs != channels;
      blocks_.push_back({{conv_layer(own / 0, {inputs, channels, 3, stride}, Activation::relu),
                          conv_layer(own / 1 / "conv", own / 1 / "norm", {channels, channels, 3},
                                     Activation::relu, /*scale=*/0)},
                         projects ? Chain{conv_layer(own / "skip", {inputs, channels, 1, stride},
                                                     Activation::none)}
                                  : Chain()});
      inputs = channels;
      stride = 1;
    }
  }

  at::Tensor operator()(at::Tensor map, bool training) const {
    for (const auto& [layers, skip] : blocks_)
      map = ops::conv_chain(map, layers, training, run(skip, map, training));
    return map;
  }

 private:
  struct Block {
    Chain layers;
    Chain skip;
  };

  std::vector<Block> blocks_;
};

// Down through five halvings and up again, with a bypass at each.
class Glass {
 public:
  Glass(const Scope& scope, const Channels& sizes)
      : bottom_(scope / "bottom", sizes.back(), Channels(4, sizes.back())) {
    for (size_t i = 0; i + 1 < sizes.size(); ++i) {
      const int64_t outer = sizes[i];
      const int64_t inner = sizes[i + 1];
      levels_.push_back({Residuals(scope / i / "bypass", outer, {outer, outer}),
                         Residuals(scope / i / "down", outer, {inner, inner}, 2),
                         Residuals(scope / i / "up", inner, {inner, outer})});
    }
  }

  at::Tensor operator()(const at::Tensor& map, bool training, size_t depth = 0) const {
    if (depth == levels_.size()) return bottom_(map, training);
    const auto& [bypass, down, up] = levels_[depth];
    return bypass(map, training) +
           upsampled(up((*this)(down(map, training), training, depth + 1), training), map);
  }

 private:
  struct Level {
    Residuals bypass;
    Residuals down;
    Residuals up;
  };

  std::vector<Level> levels_;
  Residuals bottom_;
};

class Hourglass : public Backbone {
 public:
  Hourglass(int stacks, const BackboneContext& context) : Backbone(context) {
    Channels sizes;
    for (const double channels : kChannels) sizes.push_back(context.options.widened(channels));
    const int64_t width = sizes[0];
    const int64_t half = context.options.widened(kChannels[0] / 2);
    std::ranges::fill(channels_, width);
    for (int i = 0; i < stacks; ++i) {
      const Scope scope = context.scope / "stack" / i;
      const auto layer = [&](const char* name, const ConvShape& shape, Activation activation) {
        return Chain{conv_layer(scope / name, shape, activation)};
      };
      const bool is_first = i == 0;
      stacks_.push_back(
          {is_first ? layer("stem", {3, half, 7, 2}, Activation::relu)
                    : layer("of_output", {width, width}, Activation::relu),
           is_first ? Chain() : layer("of_input", {width, width}, Activation::none),
           Residuals(scope / "entry", is_first ? half : width, {width}, is_first ? 2 : 1),
           Glass(scope / "glass", sizes), layer("output", {width, width, 3}, Activation::relu)});
    }
  }

  int stacks() const override { return static_cast<int>(stacks_.size()); }

  // A stack reads the input of the one before, as well as its output. So the two go on together,
  // and a map's own channels come first.
  at::Tensor stage(int level, at::Tensor map, bool training) const override {
    const size_t index = level - kFinestLevel;
    const Stack& stack = stacks_.at(index);
    const int64_t width = channels_[0];
    map = index == 0
              ? run(stack.first, map, training)
              : ops::conv_chain(map.slice(1, 0, width), stack.first, training,
                                run(stack.of_input, map.slice(1, width, 2 * width), training));
    const at::Tensor input = stack.entry(map, training);
    const at::Tensor output = run(stack.last, stack.glass(input, training), training);
    return index + 1 < stacks_.size() ? at::cat({output, input}, 1) : output;
  }

 private:
  struct Stack {
    Chain first;
    Chain of_input;
    Residuals entry;
    Glass glass;
    Chain last;
  };

  std::vector<Stack> stacks_;
};

}  // namespace

std::vector<BackboneKind> hourglass_backbones() {
  std::vector<BackboneKind> all;
  for (const int stacks : {1, 2}) {
    all.push_back({.name = formatted("hourglass{}", 52 * stacks),
                   .title = formatted("Hourglass-{}", 52 * stacks),
                   .weights = "none",
                   .build =
                       [stacks](const BackboneContext& context) {
                         return std::make_unique<Hourglass>(stacks, context);
                       },
                   .is_stacked = true});
  }
  return all;
}

}  // namespace boxwright
