#include "models/backbones/stack.h"

namespace boxwright {

void Stack::add(const Chain& layers, bool has_skip) {
  for (const ConvLayer& layer : layers) level_ += layer.stride > 1 ? 1 : 0;
  const size_t map = std::max(level_ - kFinestLevel, 0);
  channels_[map] = layers.back().outputs();
  // Where nothing else reads the map between two blocks, they make one chain.
  if (blocks_.empty() || has_skip || blocks_.back().has_skip || blocks_.back().map != map) {
    blocks_.push_back({layers, has_skip, map});
  } else {
    append(blocks_.back().layers, layers);
  }
}

at::Tensor Stack::stage(int level, at::Tensor map, bool training) const {
  for (const auto& [layers, has_skip, index] : blocks_) {
    if (std::cmp_not_equal(index, level - kFinestLevel)) continue;
    if (has_skip && layers.back().activation != Activation::none) {
      map = map + run(layers, map, training);
    } else {
      map = ops::conv_chain(map, layers, training, has_skip ? map : at::Tensor());
    }
  }
  return map;
}

}  // namespace boxwright
