#include "ops/conv_chain.h"

#include <torch/csrc/autograd/custom_function.h>

#include "comm/tensors.h"
#include "ops/cuda/tensors.h"

namespace boxwright::ops::cuda {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

NormPass pass_over(const at::Tensor& raw, const at::Tensor& residual, const at::Tensor& factors,
                   Activation activation) {
  constexpr int64_t kMostThreads = 1 << 19;
  constexpr int64_t kLeastPixels = 4;  // Over which a thread spreads its reading of the factors.
  const int64_t channels = raw.size(1);
  const int64_t pixels = raw.numel() / channels;
  const int64_t slices =
      std::clamp<int64_t>(pixels / kLeastPixels, 1, kMostThreads * kPack / channels);
  return {element_of(raw),   activation, pixels,
          channels,          slices,     raw.data_ptr(),
          data_of(residual), nullptr,    data_of<float>(factors)};
}

// With fewer slices than other passes have, since each writes its own sums.
at::Tensor sums_of(void (*kernel)(Queue, const NormPass&), NormPass pass, const at::Tensor& raw) {
  pass.slices = std::max<int64_t>(pass.slices / 8, 1);
  const at::Tensor sums =
      at::empty({pass.slices, sums_length(pass.channels)}, raw.options().dtype(at::kDouble));
  pass.sums = sums.data_ptr<double>();
  kernel(queue_of(raw), pass);
  return sums.sum(0);
}

at::Tensor over_batch(const at::Tensor& own) {
  return comm::norms_are_shared() ? comm::total(own) : own;
}

struct Finish : torch::autograd::Function<Finish> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& raw,
                            const at::Tensor& scale, const at::Tensor& bias,
                            const std::optional<at::Tensor>& residual, const ConvLayer& layer,
                            bool measures) {
    const at::Tensor factors = at::empty({kFactors, raw.size(1)}, scale.options());
    const at::Tensor added = residual.value_or(at::Tensor());
    NormPass pass = pass_over(raw, added, factors, layer.activation);
    const at::Tensor sums = measures ? over_batch(sums_of(sum_moments, pass, raw)) : at::Tensor();
    find_factors(queue_of(raw),
                 {pass.channels, nullptr, data_of<double>(sums), data_of<float>(scale),
                  data_of<float>(bias), data_of<float>(layer.mean), data_of<float>(layer.variance),
                  static_cast<float>(layer.epsilon), static_cast<float>(layer.momentum),
                  data_of<float>(factors)});
    at::Tensor output = at::empty_like(raw);
    pass.output = output.data_ptr();
    write_activated(queue_of(raw), pass);
    context->save_for_backward({raw, added, factors});
    context->saved_data["activation"] = static_cast<int64_t>(layer.activation);
    context->saved_data["measures"] = measures;
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& of_outputs) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& raw = saved[0];
    const at::Tensor gradient = channels_last(of_outputs[0]);
    NormPass pass = pass_over(raw, saved[1], saved[2],
                              static_cast<Activation>(context->saved_data["activation"].toInt()));
    pass.gradient = gradient.data_ptr();
    const at::Tensor own = sums_of(sum_gradient, pass, raw);
    const at::Tensor sums =
        context->saved_data["measures"].toBool() ? over_batch(own) : at::Tensor();
    const at::Tensor slopes = at::empty({kSlopes, pass.channels}, saved[2].options());
    find_slopes(queue_of(raw), {.channels = pass.channels,
                                .own_sums = data_of<double>(own),
                                .sums = data_of<double>(sums),
                                .factors = data_of<float>(saved[2]),
                                .slopes = data_of<float>(slopes)});
    const at::Tensor of_raw = at::empty_like(raw);
    const at::Tensor of_residual = saved[1].defined() ? at::empty_like(raw) : at::Tensor();
    pass.slopes = data_of<float>(slopes);
    pass.output = of_raw.data_ptr();
    pass.of_residual = data_of(of_residual);
    write_raw_gradient(queue_of(raw), pass);
    return {of_raw, slopes[kOfScale], slopes[kOfBias], of_residual, {}, {}};
  }
};

at::Tensor finish_layer(const at::Tensor& raw, const ConvLayer& layer, bool measures,
                        const at::Tensor& residual) {
  if (!layer.has_norm() || raw.size(1) % kPack != 0)
    return reference::finish_layer(raw, layer, measures, residual);
  TORCH_CHECK(
      !residual.defined() || (residual.sizes() == raw.sizes() && residual.dtype() == raw.dtype()),
      "conv_chain: the residual ", residual.sizes(), " does not fit ", raw.sizes());
  return Finish::apply(channels_last(raw), layer.scale, layer.bias,
                       residual.defined() ? std::optional(channels_last(residual)) : std::nullopt,
                       layer, measures);
}

}  // namespace

at::Tensor conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers, bool training,
                      const at::Tensor& residual) {
  return run_layers(input, layers, training, residual, finish_layer);
}

}  // namespace boxwright::ops::cuda
