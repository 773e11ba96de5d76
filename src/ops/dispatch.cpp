// Registers each operation with LibTorch's dispatcher, so that profiles and recorders see it by
// name. Its reference serves every device that has no kernel. The dispatcher carries only flat
// arguments, so each operation packs its structs here and unpacks them in `flat_*`.

#include "ops/dispatch.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "core/format.h"
#include "ops/assign.h"
#include "ops/conv_chain.h"
#include "ops/cpu/simd/kernels.h"
#include "ops/deformable.h"
#include "ops/focal.h"
#include "ops/fusion.h"
#include "ops/images.h"
#include "ops/linear.h"
#include "ops/match.h"
#include "ops/nms.h"
#include "ops/roi_align.h"
#include "ops/rows.h"

namespace boxwright::ops {
namespace {

using at::Tensor;

bool cuda_kernels_are_trusted = false;
thread_local Kernels forced_kernels = Kernels::usual;
thread_local double least_momentum = 0;
thread_local ChainScope::Runner chain_runner = nullptr;

template <class Layer>
auto tensors_of(Layer& layer) {
  auto& [reduce_weight, reduce_bias, expand_weight, expand_bias, is_hard] = layer.excitation;
  return std::array{&layer.weight,   &layer.scale,   &layer.bias,  &layer.mean,
                    &layer.variance, &reduce_weight, &reduce_bias, &expand_weight,
                    &expand_bias,    &layer.gain,    &layer.offset};
}

template <auto kRun>
Tensor flat_conv_chain(const Tensor& input, at::TensorList tensors, at::IntArrayRef numbers,
                       at::ArrayRef<double> norms, bool training,
                       const std::optional<Tensor>& residual) {
  std::vector<ConvLayer> layers(norms.size() / 2);
  const Tensor* tensor = tensors.begin();
  const int64_t* number = numbers.begin();
  const double* norm = norms.begin();
  for (ConvLayer& layer : layers) {
    for (Tensor* own : tensors_of(layer)) *own = *tensor++;
    layer.stride = *number++;
    layer.padding = static_cast<Padding>(*number++);
    layer.groups = *number++;
    layer.activation = static_cast<Activation>(*number++);
    layer.has_frozen_statistics = *number++ != 0;
    layer.excitation.is_hard = *number++ != 0;
    layer.epsilon = *norm++;
    layer.momentum = *norm++;
  }
  return kRun(input, layers, training, residual.value_or(Tensor()));
}

template <auto kRun>
Tensor flat_linear(const Tensor& input, const Tensor& weight, const Tensor& bias,
                   int64_t activation) {
  return kRun(input, weight, bias, static_cast<Activation>(activation));
}

template <auto kRun>
Tensor flat_max_pool(const Tensor& map, int64_t padding) {
  return kRun(map, static_cast<Padding>(padding));
}

template <auto kRun>
Tensor flat_fuse(const Tensor& weights, at::TensorList maps, int64_t activation) {
  return kRun(weights, maps, static_cast<Activation>(activation));
}

template <auto kRun>
Tensor flat_focal(const Tensor& logits, const Tensor& labels, at::ArrayRef<double> focus) {
  return kRun(logits, labels, {focus[0], focus[1], focus[2], focus[3]});
}

template <auto kRun>
Tensor flat_match(const Tensor& anchors, at::TensorList truth, const Tensor& ignored,
                  double positive, double negative, int64_t rescue) {
  return kRun(anchors, {truth[0], truth[1], truth[2]}, ignored,
              {positive, negative, static_cast<Thresholds::Rescue>(rescue)});
}

template <auto kRun>
std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> flat_nms(const Tensor& boxes,
                                                            const Tensor& scores, double max_iou,
                                                            double min_score, int64_t limit,
                                                            double softness, int64_t class_limit) {
  const Kept kept = kRun(boxes, scores, {max_iou, min_score, limit, softness, class_limit});
  return {kept.objects.boxes, kept.objects.labels, kept.objects.counts, kept.scores, kept.rows};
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

template <auto kRun>
std::tuple<Tensor, Tensor, Tensor> flat_rows(const Tensor& is_real) {
  const Rows rows = kRun(is_real);
  return {rows.places, rows.images, rows.slots};
}

template <auto kRun>
Tensor flat_deformable(const Tensor& values, at::IntArrayRef layout, const Tensor& places,
                       const Tensor& weights) {
  return kRun(values, layout, {places, weights});
}

// The first map also comes alone, since its precision decides between kernel and reference.
template <auto kRun>
Tensor flat_roi_align(const Tensor& /*first_map*/, at::TensorList maps, int64_t first_stride,
                      at::TensorList crops, int64_t side, int64_t samples, bool is_aligned) {
  return kRun(maps, first_stride, {crops[0], crops[1], crops[2]}, {side, samples, is_aligned});
}

template <auto kReference, auto kCpu, auto kCuda = kReference>
struct Operation;

template <class Result, class... Rest, Result (*kReference)(const Tensor&, Rest...), auto kCpu,
          auto kCuda>
struct Operation<kReference, kCpu, kCuda> {
  static Result run(const Tensor& first, Rest... rest) {
    const bool may_be_tuned =
        forced_kernels != Kernels::reference && first.scalar_type() != at::kDouble;
    if (may_be_tuned &&
        (forced_kernels == Kernels::cuda || (first.is_cuda() && cuda_kernels_are_trusted)))
      return kCuda(first, rest...);
    if (may_be_tuned && first.is_cpu() && first.scalar_type() != at::kHalf)
      return kCpu(first, rest...);
    return kReference(first, rest...);
  }

  static auto define(const char* name) {
    static torch::Library library(torch::Library::FRAGMENT, "boxwright", std::nullopt, __FILE__,
                                  __LINE__);
    library.def(name, run);
    return c10::Dispatcher::singleton()
        .findSchemaOrThrow(formatted("boxwright::{}", name).c_str(), "")
        .template typed<Result(const Tensor&, Rest...)>();
  }
};

}  // namespace

KernelScope::KernelScope(Kernels kernels) : earlier_(std::exchange(forced_kernels, kernels)) {}
KernelScope::~KernelScope() { forced_kernels = earlier_; }

void trust_cuda_kernels(bool trusts) { cuda_kernels_are_trusted = trusts; }

LeastMomentumScope::LeastMomentumScope(double momentum)
    : earlier_(std::exchange(least_momentum, momentum)) {}
LeastMomentumScope::~LeastMomentumScope() { least_momentum = earlier_; }

ChainScope::ChainScope(Runner runner) : earlier_(std::exchange(chain_runner, runner)) {}
ChainScope::~ChainScope() { chain_runner = earlier_; }

bool has_fast_bf16() { return simd::has_native_bf16(); }

Tensor conv_chain(const Tensor& input, std::span<const ConvLayer> layers, bool training,
                  const Tensor& residual) {
  static const auto op =
      Operation<flat_conv_chain<reference::conv_chain>, flat_conv_chain<cpu::conv_chain>,
                flat_conv_chain<cuda::conv_chain>>::define("conv_chain");
  if (const ChainScope::Runner runner = chain_runner; runner != nullptr) {
    const ChainScope usual(nullptr);
    return runner(input, layers, training, residual);
  }
  std::vector<Tensor> tensors;
  std::vector<int64_t> numbers;
  std::vector<double> norms;
  for (const ConvLayer& layer : layers) {
    for (const Tensor* tensor : tensors_of(layer)) tensors.push_back(*tensor);
    numbers.insert(numbers.end(),
                   {layer.stride, static_cast<int64_t>(layer.padding), layer.groups,
                    static_cast<int64_t>(layer.activation), layer.has_frozen_statistics ? 1 : 0,
                    layer.excitation.is_hard ? 1 : 0});
    norms.insert(norms.end(), {layer.epsilon,
                               layer.momentum > 0 ? std::max(layer.momentum, least_momentum) : 0});
  }
  return op.call(input, tensors, numbers, norms, training,
                 residual.defined() ? std::optional(residual) : std::nullopt);
}

Tensor normalize_images(const Tensor& images, at::ArrayRef<double> mean,
                        at::ArrayRef<double> deviation, at::ScalarType type) {
  static const auto op =
      Operation<reference::normalize_images, cpu::normalize_images>::define("normalize_images");
  return op.call(images, mean, deviation, type);
}

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias,
              Activation activation) {
  static const auto op =
      Operation<flat_linear<reference::linear>, flat_linear<cpu::linear>>::define("linear");
  return op.call(input, weight, bias, static_cast<int64_t>(activation));
}

Tensor max_pool(const Tensor& map, Padding padding) {
  static const auto op =
      Operation<flat_max_pool<reference::max_pool>, flat_max_pool<cpu::max_pool>>::define(
          "max_pool");
  return op.call(map, static_cast<int64_t>(padding));
}

Tensor fuse(const Tensor& weights, at::TensorList maps, Activation activation) {
  static const auto op =
      Operation<flat_fuse<reference::fuse>, flat_fuse<cpu::fuse>>::define("fuse");
  return op.call(weights, maps, static_cast<int64_t>(activation));
}

Tensor focal_loss(const Tensor& logits, const Tensor& labels, const Focus& focus) {
  static const auto op = Operation<flat_focal<reference::focal_loss>, flat_focal<cpu::focal_loss>,
                                   flat_focal<cuda::focal_loss>>::define("focal_loss");
  TORCH_CHECK(logits.sizes().slice(0, 2) == labels.sizes(), "focal_loss: logits are ",
              logits.sizes(), " but labels are ", labels.sizes());
  return op.call(logits, labels, {focus.on_weight, focus.off_weight, focus.gamma, focus.smoothing});
}

Tensor match_anchors(const Tensor& anchors, const LabelledBoxes& truth, const Tensor& ignored,
                     const Thresholds& rule) {
  static const auto op =
      Operation<flat_match<reference::match_anchors>, flat_match<cpu::match_anchors>,
                flat_match<cuda::match_anchors>>::define("match_anchors");
  return op.call(anchors, {truth.boxes, truth.labels, truth.counts}, ignored, rule.positive,
                 rule.negative, static_cast<int64_t>(rule.rescue));
}

Kept nms(const Tensor& boxes, const Tensor& scores, const Suppression& rule) {
  static const auto op =
      Operation<flat_nms<reference::nms>, flat_nms<cpu::nms>, flat_nms<cuda::nms>>::define("nms");
  const auto [kept_boxes, labels, counts, kept_scores, rows] = op.call(
      boxes, scores, rule.max_iou, rule.min_score, rule.limit, rule.softness, rule.class_limit);
  return {{kept_boxes, labels, counts}, kept_scores, rows};
}

Rows rows_to_run(const Tensor& is_real) {
  static const auto op =
      Operation<flat_rows<reference::rows_to_run>, flat_rows<cpu::rows_to_run>>::define(
          "rows_to_run");
  const auto [places, images, slots] = op.call(is_real);
  return {places, images, slots};
}

Tensor roi_align(at::TensorList maps, int64_t first_stride, const Crops& crops,
                 const Binning& binning) {
  static const auto op =
      Operation<flat_roi_align<reference::roi_align>, flat_roi_align<cpu::roi_align>,
                flat_roi_align<cuda::roi_align>>::define("roi_align");
  return op.call(maps[0], maps, first_stride, {crops.boxes, crops.images, crops.maps}, binning.side,
                 binning.samples, binning.is_aligned);
}

Tensor deformable_attention(const Tensor& values, at::IntArrayRef layout, const Lookups& lookups) {
  static const auto op =
      Operation<flat_deformable<reference::deformable_attention>,
                flat_deformable<cpu::deformable_attention>>::define("deformable_attention");
  return op.call(values, layout, lookups.places, lookups.weights);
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
