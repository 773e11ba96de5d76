#include "ops/conv_chain.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/cpu/batch_norm.h"
#include "ops/cpu/convolution.h"

namespace boxwright::ops::cpu {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr size_t kParametersPerLayer = 3;

struct Stage {
  ConvLayer layer;
  NormStatistics stats;
  DeferredMap output;
};

Stage run_layer(const DeferredMap& input, const ConvLayer& layer, bool training) {
  const bool measures = training && !layer.has_frozen_statistics;
  Totals moments(layer.weight.size(0));
  const at::Tensor raw = convolve(input, layer, measures ? moments.view() : simd::ChannelTotals{});
  Stage stage{
      layer, measures ? batch_statistics(layer, raw, moments) : running_statistics(layer), {}};
  stage.output = normalized(raw, layer, stage.stats);
  return stage;
}

void finish(const DeferredMap& last, const at::Tensor& residual, const at::Tensor& result) {
  at::Tensor added;
  if (residual.defined()) {
    TORCH_CHECK(residual.sizes() == result.sizes() && residual.dtype() == result.dtype(),
                "conv_chain: the residual ", residual.sizes(), " does not fit ", result.sizes());
    added = channels_last(residual);
  }
  simd::write_activated(last.view(), view_of(added), view_of(result));
}

// What the backward pass needs. It frees each stage as it leaves it.
struct Tape : torch::CustomClassHolder {
  std::vector<Stage> stages;
  bool has_residual = false;
};

at::Tensor gate_last_gradient(const DeferredMap& last, const at::Tensor& result,
                              const at::Tensor& gradient, Totals& totals) {
  // With a residual, only the chain's result shows where the activation clamped.
  DeferredMap gate = result.defined() ? DeferredMap::identity(result) : last;
  gate.activation = last.activation;
  const bool clamps = last.activation != Activation::none;
  const at::Tensor gated = clamps ? empty_map(gradient.sizes(), gradient) : at::Tensor();
  simd::gate_gradient(view_of(gradient), gate.view(), view_of(last.raw), view_of(gated),
                      totals.view());
  return clamps ? gated : gradient;
}

struct Chain : torch::autograd::Function<Chain> {
  // `inputs` tell autograd of the map, each layer's parameters, then the residual if there is one.
  static at::Tensor forward(AutogradContext* context, at::TensorList inputs,
                            std::span<const ConvLayer> layers, bool training) {
    const auto tape = c10::make_intrusive<Tape>();
    tape->has_residual = inputs.size() > 1 + kParametersPerLayer * layers.size();
    const DeferredMap input = DeferredMap::identity(inputs[0]);
    for (const ConvLayer& layer : layers) {
      tape->stages.push_back(
          run_layer(tape->stages.empty() ? input : tape->stages.back().output, layer, training));
    }
    const DeferredMap& last = tape->stages.back().output;
    at::Tensor result = empty_map(last.raw.sizes(), last.raw);
    finish(last, tape->has_residual ? inputs.back() : at::Tensor(), result);

    const bool gates_on_result = tape->has_residual && last.activation != Activation::none;
    context->save_for_backward({inputs[0], gates_on_result ? result : at::Tensor()});
    context->saved_data["tape"] = at::IValue::make_capsule(tape);
    return result;
  }

  static variable_list backward(AutogradContext* context, const variable_list& of_outputs) {
    const variable_list saved = context->get_saved_variables();
    const auto tape =
        c10::static_intrusive_pointer_cast<Tape>(context->saved_data["tape"].toCapsule());
    std::vector<Stage>& stages = tape->stages;
    TORCH_CHECK(!stages.empty(), "conv_chain: a graph can run backward only once");
    const DeferredMap input = DeferredMap::identity(saved[0].detach());
    const size_t residual_slot = 1 + kParametersPerLayer * stages.size();
    constexpr size_t kOtherArguments = 2;
    variable_list gradients(residual_slot + (tape->has_residual ? 1 : 0) + kOtherArguments);

    Totals totals(of_outputs[0].size(1));
    at::Tensor gated =
        gate_last_gradient(stages.back().output, saved[1], channels_last(of_outputs[0]), totals);
    if (tape->has_residual) gradients[residual_slot] = gated;
    for (; !stages.empty(); stages.pop_back()) {
      const Stage& stage = stages.back();
      const bool is_first = stages.size() == 1;
      const DeferredMap& below = is_first ? input : stages[stages.size() - 2].output;
      const NormGradients norm = normalize_backward(stage.output, stage.stats, gated, totals);
      totals = Totals(below.raw.size(1));
      const ConvGradients conv =
          convolve_backward(below, stage.layer, norm.raw, !is_first || context->needs_input_grad(0),
                            is_first ? simd::ChannelTotals{} : totals.view());
      const size_t slot = 1 + kParametersPerLayer * (stages.size() - 1);
      gradients[slot] = conv.weight;
      gradients[slot + 1] = norm.scale;
      gradients[slot + 2] = norm.bias;
      gated = conv.input;
    }
    gradients[0] = gated;
    return gradients;
  }
};

}  // namespace

at::Tensor conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers, bool training,
                      const at::Tensor& residual) {
  const auto suits_kernels = [](const ConvLayer& layer) {
    return layer.weight.size(0) % simd::kChannelStep == 0;
  };
  if (!std::ranges::all_of(layers, suits_kernels))
    return reference::conv_chain(input, layers, training, residual);
  if (!at::GradMode::is_enabled()) {
    DeferredMap map = DeferredMap::identity(channels_last(input));
    for (const ConvLayer& layer : layers) {
      // A residual goes in before the last activation.
      map = training || &layer == &layers.back()
                ? run_layer(map, layer, training).output
                : convolve_folded(map, layer, normalized({}, layer, running_statistics(layer)));
    }
    finish(map, residual, map.raw);
    return map.raw;
  }
  std::vector<at::Tensor> inputs{channels_last(input)};
  for (const ConvLayer& layer : layers) {
    inputs.insert(inputs.end(), {layer.weight, layer.scale, layer.bias});
  }
  if (residual.defined()) inputs.push_back(residual);
  return Chain::apply(at::TensorList(inputs), layers, training);
}

}  // namespace boxwright::ops::cpu
