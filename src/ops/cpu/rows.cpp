#include "ops/rows.h"

namespace boxwright::ops::cpu {

Rows rows_to_run(const at::Tensor& is_real) {
  const at::Tensor is_run = (is_real | (at::arange(is_real.size(1)) == 0)).flatten();
  const at::Tensor places = is_run.nonzero().flatten();
  return {places, places.floor_divide(is_real.size(1)), is_run.cumsum(0).view(is_real.sizes()) - 1};
}

}  // namespace boxwright::ops::cpu
