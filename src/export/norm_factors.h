#pragma once

#include <ATen/ATen.h>

namespace boxwright::exporting {

// What batch normalisation comes to outside training, for each channel, in fp64.
struct NormFactors {
  NormFactors(const at::Tensor& weight, const at::Tensor& bias, const at::Tensor& mean,
              const at::Tensor& variance, double epsilon)
      : scale(weight / (variance.to(at::kDouble) + epsilon).sqrt()), shift(bias - mean * scale) {}

  at::Tensor scale;
  at::Tensor shift;
};

}  // namespace boxwright::exporting
