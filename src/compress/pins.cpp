#include "compress/pins.h"

#include "core/error.h"

namespace boxwright::compress {

void PinnedLayer::hold() const {
  const at::Tensor free = is_free();
  for (at::Tensor values : {weights, average}) at::where_out(values, free, values, pins);
}

std::vector<PinnedLayer> pinnable_layers(const Parameters& network, const Parameters& average,
                                         int64_t magnitudes) {
  const auto flat = [](const at::Tensor& dense) {
    return dense.detach().as_strided({dense.numel()}, {1});
  };
  std::vector<PinnedLayer> layers;
  for (size_t i = 0; i < network.size(); ++i) {
    const at::Tensor& tensor = network[i].tensor;
    if (network[i].role != Role::weight || tensor.dim() < 2 || !tensor.requires_grad()) continue;
    layers.push_back({network[i].name, tensor.size(1) == 1, flat(tensor), flat(average[i].tensor),
                      at::full_like(flat(tensor), NAN), flat(tensor).new_zeros({magnitudes})});
  }
  if (layers.empty())
    throw InputError(
        "Every weight is frozen, so none can be pruned or clustered. Narrow train.freeze or "
        "train.freeze_pretrained.");
  return layers;
}

}  // namespace boxwright::compress
