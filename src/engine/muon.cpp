#include "engine/muon.h"

namespace boxwright {

bool is_hidden_matrix(const Parameter& parameter) {
  constexpr int64_t kLeastChannels = 8;
  const at::Tensor& weight = parameter.tensor;
  return parameter.role == Role::weight && parameter.class_rows.groups == 0 && weight.dim() >= 2 &&
         std::min(weight.size(0), weight.size(1)) >= kLeastChannels;
}

at::Tensor as_matrix(const at::Tensor& weight) {
  const int64_t columns = weight.numel() / weight.size(0);
  return weight.as_strided({weight.size(0), columns}, {columns, 1});
}

at::Tensor orthogonalised(const at::Tensor& matrices, at::ScalarType precision) {
  if (matrices.size(1) > matrices.size(2)) return orthogonalised(matrices.mT(), precision).mT();
  // The paper's Newton-Schulz iteration.
  constexpr int kIterations = 5;
  constexpr std::array kTerms{3.4445, -4.7750, 2.0315};
  const at::Tensor norms = matrices.square().sum({1, 2}, /*keepdim=*/true).sqrt();
  at::Tensor result = (matrices / norms.clamp_min(1e-7)).to(precision);
  for (int i = 0; i < kIterations; ++i) {
    const at::Tensor gram = result.bmm(result.mT());
    result = result.baddbmm(gram.baddbmm(gram, gram, kTerms[1], kTerms[2]), result, kTerms[0]);
  }
  return result;
}

}  // namespace boxwright
