#include "models/necks/light_pyramid.h"

namespace boxwright {

Chain separable_chain(const Scope& scope, int64_t channels, int depth, int64_t stride) {
  constexpr int64_t kSize = 5;
  Chain chain;
  for (int i = 0; i < depth; ++i) {
    chain.push_back(conv_layer(scope / i / "spatial",
                               depthwise(channels, kSize, i == 0 ? stride : 1), Activation::none));
    chain.push_back(conv_layer(scope / i / "pointwise", {channels, channels}, Activation::relu));
  }
  return chain;
}

LightPyramid::LightPyramid(const Scope& scope, const Channels& inputs, int64_t width) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Scope level = scope / i;
    levels_.push_back({{conv_layer(level / "lateral", {inputs[i], width}, Activation::relu)},
                       separable_chain(level / "mixer", width, 1),
                       i > 0 ? separable_chain(level / "from_finer", width, 1, 2) : Chain()});
  }
}

Maps LightPyramid::operator()(const Maps& inputs, bool training) const {
  Maps maps(inputs.size());
  for (size_t i = maps.size(); i-- > 0;) {
    const at::Tensor coarser =
        i + 1 < maps.size() ? upsampled(maps[i + 1], inputs[i]) : at::Tensor();
    const at::Tensor merged = ops::conv_chain(inputs[i], levels_[i].lateral, training, coarser);
    maps[i] = ops::conv_chain(merged, levels_[i].mixer, training, merged);
  }
  for (size_t i = 1; i < maps.size(); ++i) {
    maps[i] = ops::conv_chain(maps[i - 1], levels_[i].from_finer, training, maps[i]);
  }
  return maps;
}

}  // namespace boxwright
