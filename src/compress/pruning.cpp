#include "compress/pruning.h"

namespace boxwright::compress {

void prune(std::span<const PinnedLayer> layers, double sparsity) {
  std::vector<at::Tensor> sizes;
  for (const PinnedLayer& layer : layers) {
    // A layer that starts at zero has yet to show which of its weights matter.
    sizes.push_back((layer.weights.abs() / layer.weights.norm()).nan_to_num(INFINITY));
  }
  // A GPU's kthvalue is not deterministic.
  const at::Tensor all = at::cat(sizes).cpu();
  const auto count = static_cast<int64_t>(std::ceil(sparsity * static_cast<double>(all.numel())));
  const at::Scalar largest = std::get<0>(all.kthvalue(count)).item();
  for (size_t i = 0; i < layers.size(); ++i) layers[i].pins.masked_fill_(sizes[i] <= largest, 0);
}

}  // namespace boxwright::compress
