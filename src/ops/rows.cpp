#include "ops/rows.h"

namespace boxwright::ops {

at::Tensor Rows::padded(const at::Tensor& values) const {
  std::vector<int64_t> shape = values.sizes().vec();
  shape[0] = slots.size(1);
  shape.insert(shape.begin(), slots.size(0));
  return values.index_select(0, slots.flatten()).reshape(shape);
}

Rows reference::rows_to_run(const at::Tensor& is_real) {
  const at::Tensor places = at::arange(is_real.numel(), is_real.options().dtype(at::kLong));
  return {places, places.floor_divide(is_real.size(1)), places.view(is_real.sizes()).clone()};
}

}  // namespace boxwright::ops
