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

// The result, and then the gradient of each input.
template <class Operation>
std::vector<at::Tensor> with_gradients(std::vector<at::Tensor> inputs, const Operation& operation) {
  for (at::Tensor& input : inputs) input = input.clone().set_requires_grad(true);
  std::vector<at::Tensor> all{operation(inputs)};
  all[0].backward(
      at::arange(all[0].numel(), at::kFloat).cos().view(all[0].sizes()).to(all[0].scalar_type()));
  for (const at::Tensor& input : inputs) all.push_back(input.grad());
  return all;
}

template <class Operation>
void expect_as_in_fp64(const std::vector<at::Tensor>& inputs, double tolerance,
                       const Operation& operation) {
  std::vector<at::Tensor> exact = inputs;
  for (at::Tensor& input : exact) input = input.to(at::kDouble);
  const std::vector<at::Tensor> expected = with_gradients(exact, operation);
  for_each_instruction_set([&] {
    for (size_t i = 0; const at::Tensor& actual : with_gradients(inputs, operation)) {
      EXPECT_LT(relative_error(actual, expected[i]), tolerance) << i;
      ++i;
    }
  });
}

}  // namespace boxwright
