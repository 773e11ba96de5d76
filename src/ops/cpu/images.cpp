#include "ops/images.h"

#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/cpu/maps.h"

namespace boxwright::ops::cpu {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr int64_t kColours = 3;
constexpr int64_t kLevels = 256;

template <class T>
void look_up(const at::Tensor& images, const at::Tensor& table, const at::Tensor& result) {
  constexpr int64_t kPixelsPerTask = 16384;
  const auto* from = images.const_data_ptr<uint8_t>();
  const T* values = table.const_data_ptr<T>();
  T* to = result.data_ptr<T>();
  at::parallel_for(0, images.numel() / kColours, kPixelsPerTask, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin * kColours; i < end * kColours; i += kColours) {
      to[i] = values[from[i] * kColours];
      to[i + 1] = values[from[i + 1] * kColours + 1];
      to[i + 2] = values[from[i + 2] * kColours + 2];
    }
  });
}

struct MaxPool : torch::autograd::Function<MaxPool> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& map, Padding padding) {
    at::Tensor pooled =
        empty_map({map.size(0), map.size(1), (map.size(2) + 1) / 2, (map.size(3) + 1) / 2}, map);
    const at::Tensor choices = at::empty({pooled.numel()}, at::kByte);
    simd::max_pool_forward(view_of(map), filter_over(map, 3, 2, padding), view_of(pooled),
                           choices.data_ptr<uint8_t>());
    context->save_for_backward({choices});
    context->saved_data["sizes"] = map.sizes();
    context->saved_data["padding"] = static_cast<int64_t>(padding);
    return pooled;
  }

  static variable_list backward(AutogradContext* context, const variable_list& of_outputs) {
    const at::Tensor of_pooled = channels_last(of_outputs[0]);
    const at::Tensor of_map = empty_map(context->saved_data["sizes"].toIntVector(), of_pooled);
    const auto padding = static_cast<Padding>(context->saved_data["padding"].toInt());
    simd::max_pool_backward(view_of(of_pooled), filter_over(of_map, 3, 2, padding),
                            context->get_saved_variables()[0].const_data_ptr<uint8_t>(),
                            view_of(of_map));
    return {of_map, {}};
  }
};

}  // namespace

at::Tensor normalize_images(const at::Tensor& images, at::ArrayRef<double> mean,
                            at::ArrayRef<double> deviation, at::ScalarType type) {
  if (type != at::kFloat && type != at::kBFloat16) {
    return reference::normalize_images(images, mean, deviation, type);
  }
  const at::Tensor levels = at::arange(kLevels).to(at::kByte).view({1, 1, -1, 1});
  const at::Tensor table = channels_last(
      reference::normalize_images(levels.expand({1, 1, -1, kColours}), mean, deviation, type));
  at::Tensor result = empty_map({images.size(0), kColours, images.size(1), images.size(2)}, table);
  (type == at::kFloat ? look_up<float> : look_up<at::BFloat16>)(images.contiguous(), table, result);
  return result;
}

at::Tensor max_pool(const at::Tensor& map, Padding padding) {
  if (map.size(1) % simd::kChannelStep != 0) return reference::max_pool(map, padding);
  return MaxPool::apply(channels_last(map), padding);
}

}  // namespace boxwright::ops::cpu
