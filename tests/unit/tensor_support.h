#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "models/model.h"

namespace boxwright {

// Relative L2, beside a size of at least `floor` for each value.
inline double relative_error(const at::Tensor& actual, const at::Tensor& expected,
                             double floor = 0) {
  const auto typical = [](const at::Tensor& values) {
    return values.square().mean().sqrt().item<double>();
  };
  return typical(actual.to(at::kDouble) - expected) /
         std::max(typical(expected.to(at::kDouble)), floor);
}

// Runs the work with the kernels of each instruction set that this processor has.
template <class Work>
void for_each_instruction_set(const Work& work) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    work();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace boxwright
