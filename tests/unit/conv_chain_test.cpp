#include "ops/conv_chain.h"

#include <c10/core/GradMode.h>
#include <gtest/gtest.h>

#include "models/layers.h"
#include "ops/images.h"
#include "tensor_support.h"

namespace boxwright {
namespace {

struct Case {
  const char* name;
  std::vector<ConvShape> layers;
  std::array<int64_t, 3> map;  // Batch, height and width.
  Activation activation = Activation::relu6;
  bool has_residual = false;
  bool input_needs_gradient = true;
  Activation inner = Activation::relu6;  // Of all layers but the last.
  // A letter for each layer: normalised, excited, hard excited, with a bias, plain, only
  // normalised, or with a gain of + or -.
  std::string_view forms = "nnnn";
  ops::Padding padding = ops::Padding::symmetric;
};

std::vector<Case> cases() {
  return {
      {"pointwise", {{24, 72}, {72, 16}}, {3, 13, 11}},
      {"pointwise on ragged channels", {{5, 40}, {40, 8}, {8, 56}}, {2, 17, 19}},
      {"pointwise on an image", {{3, 8}}, {2, 17, 19}, Activation::relu, false, false},
      {"channels that suit no kernel", {{8, 7}}, {2, 5, 6}},
      {"wide pointwise", {{200, 328}}, {2, 9, 12}, Activation::none},
      {"inverted residual",
       {{16, 96}, depthwise(96, 3), {96, 16}},
       {2, 14, 15},
       Activation::none,
       true},
      {"strided depthwise 3", {{8, 24}, depthwise(24, 3, 2)}, {2, 15, 22}},
      {"depthwise 5", {depthwise(24, 5), {24, 24}}, {3, 7, 13}, Activation::relu, true},
      {"strided depthwise 5", {{8, 104}, depthwise(104, 5, 2), depthwise(104, 3, 2)}, {2, 18, 21}},
      {"depthwise on a sliver", {depthwise(8, 5), depthwise(8, 3)}, {9, 1, 2}},
      {"stem 3", {{3, 32, 3, 2}, depthwise(32, 3)}, {2, 31, 36}, Activation::relu6, false, false},
      {"stem 7", {{3, 64, 7, 2}}, {2, 33, 30}, Activation::relu, false, false},
      {"stem with an input gradient", {{3, 16, 3, 2}}, {2, 16, 16}},
      {"winograd", {{32, 64, 3}, {64, 32, 3}}, {4, 23, 26}, Activation::relu, true},
      {"winograd on maps that suit small tiles", {{32, 32, 3}}, {150, 2, 2}, Activation::relu},
      {"library", {{16, 24}, {24, 24, 3, 2}, {24, 24, 3, 1, 2}, {24, 8, 1, 2}}, {4, 18, 14}},
      {"library on a map that is smaller than the filter", {{24, 40, 3, 2}}, {16, 5, 1}},
  };
}

std::vector<Case> all_cases() {
  using enum Activation;
  constexpr ops::Padding kSame = ops::Padding::same;
  std::vector<Case> all = cases();
  all.insert(
      all.end(),
      {
          {"excited",
           {{16, 40}, depthwise(40, 5), {40, 16}},
           {3, 9, 11},
           none,
           true,
           true,
           silu,
           "nen"},
          {"hard excited",
           {{8, 24}, depthwise(24, 3, 2), {24, 8}},
           {3, 4, 3},
           hard_swish,
           false,
           true,
           hard_swish,
           "nhn"},
          {"leaky", {{32, 64, 3}, {64, 32}}, {4, 23, 26}, leaky_relu, false, true, leaky_relu},
          {"same",
           {{3, 16, 3, 2}, depthwise(16, 5, 2), depthwise(16, 3, 2), {16, 8, 3, 2}},
           {3, 80, 60},
           silu,
           false,
           false,
           silu,
           "nnnn",
           kSame},
          {"same on odd rows",
           {depthwise(8, 3, 2), depthwise(8, 5, 2)},
           {3, 15, 24},
           relu,
           false,
           true,
           relu,
           "nn",
           kSame},
          {"separable",
           {depthwise(24, 3), {24, 24}, depthwise(24, 3)},
           {2, 9, 12},
           none,
           false,
           true,
           silu,
           "pnp"},
          {"a head", {{32, 32, 3}, {32, 27, 3}}, {4, 23, 26}, none, false, true, relu, "bb"},
          {"activation first",
           {{16, 16}, {16, 48}, {48, 16}},
           {2, 9, 12},
           none,
           true,
           true,
           relu,
           "onp"},
          {"only normalised", {{16, 16}}, {2, 9, 12}, relu, false, true, relu, "o"},
          {"a gain", {{16, 24}, depthwise(24, 5)}, {2, 9, 12}, relu, false, true, none, "n+"},
          {"a negative gain", {{8, 16, 3}}, {2, 9, 12}, relu, false, true, none, "-"},
      });
  return all;
}

ConvLayer make_layer(const Scope& scope, const ConvShape& shape, char form, Activation activation) {
  if (form == 'p') return plain_conv(scope, shape);
  if (form == 'b') return biased_conv(scope / "norm", shape, activation);
  if (form == 'o') return with_norm({}, scope / "norm", shape.outputs, activation);
  ConvLayer layer = conv_layer(scope, shape, activation);
  if (form == '+' || form == '-') {
    layer.gain = scope.constant("gain", 1, form == '+' ? 0.75 : -0.75, Role::weight);
    layer.offset = scope.constant("offset", 1, 0, Role::offset);
  }
  if (form != 'e' && form != 'h') return layer;
  const ConvLayer reduce = plain_conv(scope / "reduce", {shape.outputs, 6}, 0, 0.2);
  const ConvLayer expand = plain_conv(scope / "expand", {6, shape.outputs}, 0, 0.2);
  layer.excitation = {reduce.weight, reduce.bias, expand.weight, expand.bias, form == 'h'};
  return layer;
}

// The output, the gradients and the running statistics, from values that depend only on the case.
NamedTensors run(const Case& test, bool training, at::ScalarType precision, bool clamps,
                 at::Device device = at::kCPU) {
  at::manual_seed(0);
  const at::ScalarType exact = at::promote_types(precision, at::kFloat);
  Parameters parameters;
  Chain chain;
  for (const ConvShape& shape : test.layers) {
    const Activation activation =
        chain.size() + 1 < test.layers.size() ? test.inner : test.activation;
    Scope scope = Scope(parameters, 0) / chain.size();
    scope.style.padding = test.padding;
    chain.push_back(
        make_layer(scope, shape, test.forms[chain.size()],
                   clamps || activation == Activation::silu ? activation : Activation::none));
  }
  for (const auto& [name, tensor, role, class_rows] : parameters) {
    const at::Tensor values =
        role == Role::weight ? tensor.detach() * 2 : at::rand(tensor.sizes()) * 2 + 0.5;
    tensor.set_data(values.to(at::kBFloat16).to(device, exact));
  }
  const auto random_map = [&](at::IntArrayRef sizes) {
    return at::randn(sizes).to(at::kBFloat16).to(device, precision);
  };
  const std::vector<int64_t> sizes{test.map[0], test.layers[0].inputs, test.map[1], test.map[2]};
  const at::Tensor input = random_map(sizes).set_requires_grad(test.input_needs_gradient);
  const at::Tensor residual =
      test.has_residual ? random_map(sizes).set_requires_grad(true) : at::Tensor();

  NamedTensors results{{"output", ops::conv_chain(input, chain, training, residual)}};
  results["output"].backward(random_map(results["output"].sizes()));
  if (test.input_needs_gradient) results["input"] = input.grad();
  if (test.has_residual) results["residual"] = residual.grad();
  for (const auto& [name, tensor, role, class_rows] : parameters) {
    results[name] = role == Role::statistic ? tensor.clone() : tensor.grad();
  }
  const c10::NoGradGuard no_gradients;
  results["inference"] = ops::conv_chain(input, chain, false, residual);
  return results;
}

void expect_reference_results(at::ScalarType precision, bool clamps, double tolerance) {
  for (const Case& test : all_cases()) {
    for (const bool training : {true, false}) {
      const NamedTensors expected = run(test, training, at::kDouble, clamps);
      // The next normalisation cancels some gradients, leaving only rounding to compare.
      double floor = 0;
      for (const auto& [name, gradient] : expected) {
        if (name.ends_with("norm.bias")) floor = gradient.abs().mean().item<double>();
      }
      for_each_set_of_kernels([&](at::Device device) {
        for (const auto& [name, actual] : run(test, training, precision, clamps, device)) {
          const bool may_cancel = name.ends_with("norm.bias") || name.ends_with("norm.weight");
          // A gain's is one sum of terms of either sign, over all channels.
          const double least = name.ends_with("gain")
                                   ? floor * std::sqrt(test.layers.back().outputs)
                                   : (may_cancel ? floor : 0);
          EXPECT_LT(relative_error(actual, expected.at(name), least), tolerance)
              << test.name << (training ? ", training: " : ", frozen: ") << name;
        }
      });
    }
  }
}

TEST(ConvChain, MatchesItsReferenceInFp32) { expect_reference_results(at::kFloat, true, 2e-5); }

TEST(ConvChain, MatchesItsReferenceInBf16) { expect_reference_results(at::kBFloat16, false, 3e-2); }

// Rounding moves a few values across a clamp, and each of those changes its gradient entirely.
TEST(ConvChain, ClampsAsItsReferenceInBf16) { expect_reference_results(at::kBFloat16, true, 0.2); }

TEST(ConvChain, HasCudaKernelsForFp16) {
  const Case test = cases()[5];
  const NamedTensors expected = run(test, true, at::kDouble, false);
  const ops::KernelScope scope(ops::Kernels::cuda);
  const NamedTensors actual =
      run(test, true, at::kHalf, false, gpu::count() > 0 ? at::kCUDA : at::kCPU);
  for (const char* name : {"output", "input", "residual", "inference"})
    EXPECT_LT(relative_error(actual.at(name), expected.at(name)), 4e-3) << name;
}

TEST(ConvChain, RepeatsExactly) {
  const Case test = cases()[5];
  const NamedTensors first = run(test, true, at::kFloat, true);
  for (const auto& [name, again] : run(test, true, at::kFloat, true))
    EXPECT_TRUE(again.equal(first.at(name))) << name;
}

TEST(MaxPool, MatchesItsReference) {
  at::manual_seed(0);
  for (const int variant : {0, 1, 2, 3}) {
    const at::ScalarType precision = variant < 2 ? at::kFloat : at::kBFloat16;
    const auto padding = static_cast<ops::Padding>(variant % 2);
    // Small whole numbers give ties, and sums that are exact in bf16.
    const at::Tensor map = at::randint(9, {2, 24, 9, 12}).to(precision);
    const at::Tensor gradient = at::randint(9, {2, 24, 5, 6}).to(precision);
    const auto run_pool = [&](const auto& pool, at::Device device) {
      const at::Tensor input = map.to(device).clone().set_requires_grad(true);
      const at::Tensor pooled = pool(input, padding);
      pooled.backward(gradient.to(device));
      return at::cat({pooled.flatten(), input.grad().flatten()}).cpu();
    };
    const at::Tensor expected = run_pool(ops::reference::max_pool, at::kCPU);
    for_each_set_of_kernels(
        [&](at::Device device) { EXPECT_TRUE(run_pool(ops::max_pool, device).equal(expected)); });
  }
}

TEST(NormalizeImages, MatchesItsReference) {
  const at::Tensor images = at::randint(256, {2, 90, 101, 3}, at::kByte);
  for (const at::ScalarType precision : {at::kFloat, at::kBFloat16}) {
    EXPECT_TRUE(
        ops::normalize_images(images, {10, 20, 30}, {3, 5, 7}, precision)
            .equal(ops::reference::normalize_images(images, {10, 20, 30}, {3, 5, 7}, precision)));
  }
}

}  // namespace
}  // namespace boxwright
