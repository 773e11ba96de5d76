#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "device/gpu.h"
#include "models/model.h"
#include "ops/dispatch.h"

namespace boxwright {

// Relative L2, beside a size of at least `floor` for each value.
inline double relative_error(const at::Tensor& actual, const at::Tensor& expected,
                             double floor = 0) {
  const auto typical = [](const at::Tensor& values) {
    return values.square().mean().sqrt().item<double>();
  };
  return typical(actual.to(at::kCPU, at::kDouble) - expected) /
         std::max(typical(expected.to(at::kDouble)), floor);
}

// Runs the work with the CPU's kernels for each instruction set that this processor has, and with
// the GPU's kernels on the CPU. Given a GPU, it also runs there, with them and with the references.
template <class Work>
void for_each_set_of_kernels(const Work& work) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    work(at::Device(at::kCPU));
  }
  hwy::SetSupportedTargetsForTest(0);
  const auto with = [&](ops::Kernels kernels, at::Device device, const char* title) {
    SCOPED_TRACE(title);
    const ops::KernelScope scope(kernels);
    work(device);
  };
  with(ops::Kernels::cuda, at::kCPU, "CUDA kernels on the CPU");
  if (gpu::count() == 0) return;
  at::globalContext().setAllowTF32CuDNN(false);
  with(ops::Kernels::cuda, {at::kCUDA, 0}, "CUDA kernels on the GPU");
  with(ops::Kernels::reference, {at::kCUDA, 0}, "references on the GPU");
}

// The result, and then the gradient of each input.
template <class Operation>
std::vector<at::Tensor> with_gradients(std::vector<at::Tensor> inputs, const Operation& operation,
                                       at::Device device = at::kCPU) {
  for (at::Tensor& input : inputs) input = input.to(device).clone().set_requires_grad(true);
  std::vector<at::Tensor> all{operation(inputs)};
  all[0].backward(
      at::arange(all[0].numel(), at::kFloat).cos().view(all[0].sizes()).to(all[0].options()));
  for (const at::Tensor& input : inputs) all.push_back(input.grad());
  return all;
}

template <class Operation>
void expect_as_in_fp64(const std::vector<at::Tensor>& inputs, double tolerance,
                       const Operation& operation) {
  std::vector<at::Tensor> exact = inputs;
  for (at::Tensor& input : exact) input = input.to(at::kDouble);
  const std::vector<at::Tensor> expected = with_gradients(exact, operation);
  for_each_set_of_kernels([&](at::Device device) {
    for (size_t i = 0; const at::Tensor& actual : with_gradients(inputs, operation, device)) {
      EXPECT_LT(relative_error(actual, expected[i]), tolerance) << i;
      ++i;
    }
  });
}

inline void expect_nms_as_its_reference(const at::Tensor& boxes, const at::Tensor& scores,
                                        const ops::Suppression& rule) {
  const ops::Kept expected = ops::reference::nms(boxes, scores, rule);
  for_each_set_of_kernels([&](at::Device device) {
    const ops::Kept actual = ops::nms(boxes.to(device), scores.to(device), rule);
    EXPECT_TRUE(actual.scores.cpu().equal(expected.scores));
    EXPECT_TRUE(actual.rows.cpu().equal(expected.rows));
    EXPECT_TRUE(actual.objects.boxes.cpu().equal(expected.objects.boxes));
    EXPECT_TRUE(actual.objects.labels.cpu().equal(expected.objects.labels));
    EXPECT_TRUE(actual.objects.counts.cpu().equal(expected.objects.counts));
  });
}

}  // namespace boxwright
