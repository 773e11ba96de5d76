#include "ops/deformable.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/cpu/simd/kernels.h"

namespace boxwright::ops::cpu {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// The inputs are the values, the places and the weights.
simd::Deformable job_of(const variable_list& inputs, at::IntArrayRef layout) {
  const at::Tensor& weights = inputs[2];
  simd::Deformable job{inputs[0].size(0),
                       inputs[0].size(1),
                       weights.size(1),
                       weights.size(2),
                       inputs[0].size(2) / weights.size(2),
                       {},
                       inputs[0].const_data_ptr<float>(),
                       inputs[1].const_data_ptr<float>(),
                       weights.const_data_ptr<float>()};
  int64_t pixel = 0;
  for (; !layout.empty(); layout = layout.slice(3)) {
    job.points.insert(job.points.end(), layout[2], {pixel, layout[0], layout[1]});
    pixel += layout[0] * layout[1];
  }
  TORCH_CHECK(pixel == job.pixels && std::ssize(job.points) == weights.size(3),
              "deformable_attention: the layout does not fit ", inputs[0].sizes(), " and ",
              weights.sizes());
  return job;
}

struct Attend : torch::autograd::Function<Attend> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& values,
                            const at::Tensor& places, const at::Tensor& weights,
                            at::IntArrayRef layout) {
    at::Tensor output = at::zeros({values.size(0), weights.size(1), values.size(2)});
    simd::deformable_forward(job_of({values, places, weights}, layout), output.data_ptr<float>());
    context->save_for_backward({values, places, weights});
    context->saved_data["layout"] = layout;
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& of_outputs) {
    const variable_list inputs = context->get_saved_variables();
    const at::Tensor gradient = of_outputs[0].contiguous();
    variable_list of_inputs{
        at::zeros_like(inputs[0]), at::empty_like(inputs[1]), at::empty_like(inputs[2]), {}};
    simd::deformable_backward(job_of(inputs, context->saved_data["layout"].toIntVector()),
                              {gradient.const_data_ptr<float>(), of_inputs[0].data_ptr<float>(),
                               of_inputs[1].data_ptr<float>(), of_inputs[2].data_ptr<float>()});
    return of_inputs;
  }
};

}  // namespace

at::Tensor deformable_attention(const at::Tensor& values, at::IntArrayRef layout,
                                const Lookups& lookups) {
  if (values.scalar_type() != at::kFloat ||
      values.size(2) / lookups.weights.size(2) % simd::kChannelStep != 0)
    return reference::deformable_attention(values, layout, lookups);
  return Attend::apply(values.contiguous(), lookups.places.contiguous(),
                       lookups.weights.contiguous(), layout);
}

}  // namespace boxwright::ops::cpu
