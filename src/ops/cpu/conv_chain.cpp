#include "ops/conv_chain.h"
#include <torch/csrc/autograd/custom_function.h>
#include "ops/cpu/batch_norm.h"
#include "ops/cpu/convolution.h"
#include "ops/cpu/excitation.h"
#include "ops/cpu/gain.h"

namespace boxwright::ops::cpu {

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr size_t kParametersPerLayer = 9;

std::array<at::Tensor, kParametersPerLayer> parameters_of(const ConvLayer& layer) {
  const Excitation& small = layer.excitation;
  return {layer.weight,        layer.scale,       layer.bias,
          small.reduce_weight, small.reduce_bias, small.expand_weight,
          small.expand_bias,   layer.gain,        layer.offset};
}

struct Stage {
  ConvLayer layer;
  NormStatistics stats;
  DeferredMap output;
  std::optional<Excited> excited;
};

Stage run_layer(const DeferredMap& input, const ConvLayer& layer, bool training,
                bool needs_gradients) {
  const bool measures = layer.measures(training);
  Totals moments(layer.outputs());
  const at::Tensor raw = convolve(input, layer, measures ? moments.view() : simd::ChannelTotals{});
  Stage stage{
      layer,
      measures ? batch_statistics(layer, raw, std::move(moments)) : running_statistics(layer),
      {}};
  stage.output = normalized(raw, layer, stage.stats);
  if (layer.is_excited()) stage.excited.emplace(layer.excitation, stage.output, needs_gradients);
  return stage;
}

void finish(const DeferredMap& last, const ConvLayer& layer, const at::Tensor& residual,
            const at::Tensor& result) {
  if (layer.gain.defined()) {
    write_with_gain(last, layer, result);
    return;
  }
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
  if (last.is_identity) return gradient;
  // With a residual, only the chain's result shows where the activation clamped.
  DeferredMap gate = result.defined() ? DeferredMap::identity(result) : last;
  gate.activation = last.activation;
  const bool bends = last.activation != Activation::none;
  const at::Tensor gated = bends ? empty_map(gradient.sizes(), gradient) : at::Tensor();
  simd::gate_gradient(view_of(gradient), gate.view(), view_of(last.raw), view_of(gated),
                      totals.view());
  return bends ? gated : gradient;
}

// Takes the gradient that the layer above left, with its totals, to the layer below. Returns the
// gradients of the stage's parameters.
variable_list stage_backward(const Stage& stage, const DeferredMap& below,
                             bool below_needs_gradient, ConvGradients& conv, Totals& totals) {
  const variable_list of_excitation =
      stage.excited ? stage.excited->backward(stage.output, conv, totals.view()) : variable_list(4);
  NormGradients norm = normalize_backward(stage.output, stage.stats, conv.input, totals);
  norm.raw.is_identity = !stage.layer.has_norm();
  if (stage.layer.gain.defined()) apply_gain(stage.layer, norm);
  totals = Totals(below.raw.size(1));
  const bool gates_below = !below.is_identity && !below.gates.defined();
  conv = convolve_backward(below, stage.layer, norm.raw, below_needs_gradient,
                           gates_below ? totals.view() : simd::ChannelTotals{});

  variable_list all{conv.weight, stage.layer.has_norm() ? norm.scale : at::Tensor(),
                    stage.layer.bias.defined() ? norm.bias : at::Tensor()};
  all.insert(all.end(), of_excitation.begin(), of_excitation.end());
  return all;
}

struct Chain : torch::autograd::Function<Chain> {
  // `inputs` tell autograd of the map, each layer's parameters, then the residual if there is one.
  static at::Tensor forward(AutogradContext* context, at::TensorList inputs,
                            std::span<const ConvLayer> layers, bool training) {
    const auto tape = c10::make_intrusive<Tape>();
    tape->has_residual = inputs.size() > 1 + kParametersPerLayer * layers.size();
    const DeferredMap input = DeferredMap::identity(inputs[0]);
    for (const ConvLayer& layer : layers) {
      tape->stages.push_back(run_layer(tape->stages.empty() ? input : tape->stages.back().output,
                                       layer, training, /*needs_gradients=*/true));
    }
    const DeferredMap& last = tape->stages.back().output;
    at::Tensor result = empty_map(last.raw.sizes(), last.raw);
    finish(last, layers.back(), tape->has_residual ? inputs.back() : at::Tensor(), result);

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
    const Stage& last = stages.back();
    const at::Tensor gradient = channels_last(of_outputs[0]);
    ConvGradients above{{}, gate_last_gradient(last.output, saved[1], gradient, totals)};
    if (last.layer.gain.defined()) {
      std::tie(gradients[residual_slot - 2], gradients[residual_slot - 1]) =
          gain_backward(last.output, gradient, totals);
    }
    if (tape->has_residual) gradients[residual_slot] = above.input;
    for (; !stages.empty(); stages.pop_back()) {
      const size_t index = stages.size() - 1;
      std::ranges::copy(stage_backward(stages[index], index == 0 ? input : stages[index - 1].output,
                                       index > 0 || context->needs_input_grad(0), above, totals),
                        &gradients[1 + kParametersPerLayer * index]);
    }
    gradients[0] = above.input;
    return gradients;
  }
};

at::Tensor run_without_gradients(const at::Tensor& input, std::span<const ConvLayer> layers,
                                 bool training, const at::Tensor& residual) {
  DeferredMap map = DeferredMap::identity(input);
  for (const ConvLayer& layer : layers) {
    // A residual goes in before the last activation.
    const bool folds = !layer.measures(training) && !layer.is_excited() && &layer != &layers.back();
    map = folds ? convolve_folded(map, layer, normalized({}, layer, running_statistics(layer)))
                : run_layer(map, layer, training, /*needs_gradients=*/false).output;
  }
  at::Tensor result = map.raw.is_same(input) ? empty_map(input.sizes(), input) : map.raw;
  finish(map, layers.back(), residual, result);
  return result;
}

// A network's frozen first layers need none, even in training.
bool needs_gradients(const at::Tensor& input, std::span<const ConvLayer> layers,
                     const at::Tensor& residual) {
  const auto learns = [](const at::Tensor& one) { return one.defined() && one.requires_grad(); };
  return c10::GradMode::is_enabled() &&
         (learns(input) || learns(residual) || std::ranges::any_of(layers, [&](const auto& layer) {
            return std::ranges::any_of(parameters_of(layer), learns);
          }));
}

bool suits_kernels(std::span<const ConvLayer> layers, bool has_residual) {
  for (size_t i = 0; i < layers.size(); ++i) {
    const bool feeds_a_product = i + 1 < layers.size() && layers[i + 1].weight.defined() &&
                                 layers[i + 1].groups == 1 && layers[i + 1].weight.size(2) == 1 &&
                                 layers[i + 1].stride == 1;
    const bool gain_suits = i + 1 == layers.size() && !has_residual && layers[i].has_norm() &&
                            layers[i].activation == Activation::relu;
    if (layers[i].outputs() % simd::kChannelStep != 0 ||
        (layers[i].gain.defined() && !gain_suits) || (layers[i].is_excited() && !feeds_a_product))
      return false;
  }
  return !has_residual || is_clamp(layers.back().activation);
}

// A head's last layer has as many outputs as it has answers. It runs with more, which are dropped.
at::Tensor run_widened(const at::Tensor& input, std::span<const ConvLayer> layers, bool training) {
  std::vector<ConvLayer> widened(layers.begin(), layers.end());
  ConvLayer& last = widened.back();
  const int64_t outputs = last.outputs();
  const int64_t more = simd::round_up(outputs, simd::kWinogradChannels) - outputs;
  last.weight = at::constant_pad_nd(last.weight, {0, 0, 0, 0, 0, 0, 0, more});
  last.bias = at::constant_pad_nd(last.bias, {0, more});
  return cpu::conv_chain(input, widened, training, {}).narrow(1, 0, outputs);
}

}  // namespace

at::Tensor conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers, bool training,
                      const at::Tensor& residual) {
  const ConvLayer& last = layers.back();
  const bool ends_a_head = last.bias.defined() && !last.has_norm() && !last.is_excited() &&
                           last.groups == 1 && !residual.defined();
  if (ends_a_head && last.outputs() % simd::kChannelStep != 0)
    return run_widened(input, layers, training);
  if (!suits_kernels(layers, residual.defined()))
    return reference::conv_chain(input, layers, training, residual);
  if (!needs_gradients(input, layers, residual))
    return run_without_gradients(channels_last(input), layers, training, residual);

  const at::Tensor absent = at::empty({0});
  std::vector<at::Tensor> inputs{channels_last(input)};
  for (const ConvLayer& layer : layers) {
    for (const at::Tensor& tensor : parameters_of(layer))
      inputs.push_back(tensor.defined() ? tensor : absent);
  }
  if (residual.defined()) inputs.push_back(residual);
  return Chain::apply(at::TensorList(inputs), layers, training);
}

}  // namespace boxwright::ops::cpu
