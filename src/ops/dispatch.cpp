// Registers each operation with LibTorch's dispatcher, so that profiles and recorders see it by
// name. Its reference serves every device that has no kernel. The dispatcher carries only flat
// arguments, so each operation packs its structs here and unpacks them in `flat_*`.

#include "ops/dispatch.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "ops/assign.h"
#include "ops/conv_chain.h"
#include "ops/cpu/simd/kernels.h"
#include "ops/images.h"
#include "ops/nms.h"

namespace boxwright::ops {
namespace {

using at::Tensor;

thread_local bool reference_is_forced = false;

constexpr size_t kTensorsPerLayer = 5;
constexpr size_t kNumbersPerLayer = 5;

template <auto kRun>
Tensor flat_conv_chain(const Tensor& input, at::TensorList tensors, at::IntArrayRef numbers,
                       bool training, const std::optional<Tensor>& residual) {
  std::vector<ConvLayer> layers;
  for (size_t i = 0; i < tensors.size() / kTensorsPerLayer; ++i) {
    const auto t = tensors.slice(i * kTensorsPerLayer);
    const auto n = numbers.slice(i * kNumbersPerLayer);
    layers.push_back(
        {t[0], t[1], t[2], t[3], t[4], n[0], n[1], n[2], static_cast<Activation>(n[3]), n[4] != 0});
  }
  return kRun(input, layers, training, residual.value_or(Tensor()));
}

template <auto kRun>
std::tuple<Tensor, Tensor, Tensor, Tensor> flat_nms(const Tensor& boxes, const Tensor& scores,
                                                    double max_iou, double min_score,
                                                    int64_t limit) {
  const Kept kept = kRun(boxes, scores, {max_iou, min_score, limit});
  return {kept.objects.boxes, kept.objects.labels, kept.objects.counts, kept.scores};
}

template <auto kRun>
std::tuple<Tensor, Tensor> flat_assign(const Tensor& boxes, const Tensor& scores,
                                       const Tensor& points, at::TensorList truth,
                                       int64_t points_per_object, double score_power,
                                       double iou_power, double least_side) {
  const Assignment result = kRun(boxes, scores, points, {truth[0], truth[1], truth[2]},
                                 {points_per_object, score_power, iou_power, least_side});
  return {result.object, result.quality};
}

template <auto kReference, auto kCpu>
struct Operation;

template <class Result, class... Rest, Result (*kReference)(const Tensor&, Rest...),
          Result (*kCpu)(const Tensor&, Rest...)>
struct Operation<kReference, kCpu> {
  static Result on_cpu(const Tensor& first, Rest... rest) {
    const bool is_plain = reference_is_forced || first.scalar_type() == at::kDouble ||
                          first.scalar_type() == at::kHalf;
    return (is_plain ? kReference : kCpu)(first, rest...);
  }

  static auto define(const char* name) {
    static torch::Library library(torch::Library::FRAGMENT, "boxwright", std::nullopt, __FILE__,
                                  __LINE__);
    library.def(name, kReference);
    library.impl(name, torch::dispatch(c10::DispatchKey::CPU, TORCH_FN(on_cpu)));
    library.impl(name, torch::dispatch(c10::DispatchKey::AutogradCPU, TORCH_FN(on_cpu)));
    return c10::Dispatcher::singleton()
        .findSchemaOrThrow(std::format("boxwright::{}", name).c_str(), "")
        .template typed<Result(const Tensor&, Rest...)>();
  }
};

}  // namespace

ReferenceScope::ReferenceScope() : was_active_(std::exchange(reference_is_forced, true)) {}

ReferenceScope::~ReferenceScope() { reference_is_forced = was_active_; }

bool has_fast_bf16() { return simd::has_native_bf16(); }

Tensor conv_chain(const Tensor& input, std::span<const ConvLayer> layers, bool training,
                  const Tensor& residual) {
  static const auto op =
      Operation<flat_conv_chain<reference::conv_chain>, flat_conv_chain<cpu::conv_chain>>::define(
          "conv_chain");
  std::vector<Tensor> tensors;
  std::vector<int64_t> numbers;
  for (const ConvLayer& layer : layers) {
    tensors.insert(tensors.end(),
                   {layer.weight, layer.scale, layer.bias, layer.mean, layer.variance});
    numbers.insert(numbers.end(),
                   {layer.stride, layer.padding, layer.groups,
                    static_cast<int64_t>(layer.activation), layer.has_frozen_statistics ? 1 : 0});
  }
  return op.call(input, tensors, numbers, training,
                 residual.defined() ? std::optional(residual) : std::nullopt);
}

Tensor normalize_images(const Tensor& images, at::ArrayRef<double> mean,
                        at::ArrayRef<double> deviation, at::ScalarType type) {
  static const auto op =
      Operation<reference::normalize_images, cpu::normalize_images>::define("normalize_images");
  return op.call(images, mean, deviation, type);
}

Tensor max_pool(const Tensor& map) {
  static const auto op = Operation<reference::max_pool, cpu::max_pool>::define("max_pool");
  return op.call(map);
}

Kept nms(const Tensor& boxes, const Tensor& scores, const Suppression& rule) {
  static const auto op = Operation<flat_nms<reference::nms>, flat_nms<cpu::nms>>::define("nms");
  const auto [kept_boxes, labels, counts, kept_scores] =
      op.call(boxes, scores, rule.max_iou, rule.min_score, rule.limit);
  return {{kept_boxes, labels, counts}, kept_scores};
}

Assignment assign_aligned(const Tensor& boxes, const Tensor& scores, const Tensor& points,
                          const LabelledBoxes& truth, const Alignment& rule) {
  static const auto op =
      Operation<flat_assign<reference::assign_aligned>, flat_assign<cpu::assign_aligned>>::define(
          "assign_aligned");
  const auto [object, quality] =
      op.call(boxes, scores, points, {truth.boxes, truth.labels, truth.counts},
              rule.points_per_object, rule.score_power, rule.iou_power, rule.least_side);
  return {object, quality};
}

}  // namespace boxwright::ops
