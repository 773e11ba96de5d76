#include "ops/roi_align.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/corners.h"
#include "ops/cpu/maps.h"
#include "ops/cpu/of_image.h"

namespace boxwright::ops::cpu {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

static_assert(2 * kMostSamples <= simd::BinTaps::kMost);

// Neighbouring samples mostly share their cells, which are then read once.
void add_tap(simd::BinTaps& taps, int32_t cell, float weight) {
  if (weight == 0) return;
  const int64_t slot =
      std::find(taps.cells.begin(), taps.cells.begin() + taps.count, cell) - taps.cells.begin();
  taps.count = std::max(taps.count, slot + 1);
  taps.cells[slot] = cell;
  taps.weights[slot] += weight;
}

void add_side(double begin, double end, int64_t cells, const Binning& binning,
              std::vector<simd::BinTaps>& all) {
  const auto length = static_cast<double>(cells);
  const auto samples = static_cast<double>(binning.samples);
  const double span = binning.is_aligned ? end - begin : std::max(end - begin, 1.0);
  const double step = span / static_cast<double>(binning.side) / samples;
  double place = begin - (binning.is_aligned ? 0.5 : 0) - step / 2;
  for (int64_t bin = 0; bin < binning.side; ++bin) {
    simd::BinTaps& taps = all.emplace_back();
    for (int64_t sample = 0; sample < binning.samples; ++sample) {
      place += step;
      if (std::isnan(place) || place < -1 || place > length) continue;
      const double inside = std::clamp(place, 0.0, length - 1);
      const auto low = static_cast<int32_t>(inside);
      add_tap(taps, low, static_cast<float>((1 - (inside - low)) / samples));
      add_tap(taps, low + 1, static_cast<float>((inside - low) / samples));
    }
  }
}

struct Plan : torch::CustomClassHolder, simd::CropPlan {
  std::vector<std::vector<int64_t>> map_sizes;

  Plan(at::TensorList all_maps, int64_t first_stride, const Crops& crops, const Binning& binning) {
    side = binning.side;
    for (const at::Tensor& map : all_maps) map_sizes.push_back(map.sizes().vec());
    const at::Tensor boxes = crops.boxes.detach().to(at::kFloat).contiguous();
    taps.reserve(2 * side * boxes.size(0));
    for (int64_t crop = 0; crop < boxes.size(0); ++crop) {
      images.push_back(crops.images.accessor<int64_t, 1>()[crop]);
      maps.push_back(crops.maps.accessor<int64_t, 1>()[crop]);
      const std::vector<int64_t>& sizes = map_sizes.at(maps.back());
      TORCH_CHECK(images.back() >= 0 && images.back() < sizes[0], "roi_align: no image ",
                  images.back());
      const double stride = std::ldexp(first_stride, static_cast<int>(maps.back()));
      const Corners& box = of_image<Corners>(boxes, crop)[0];
      add_side(box.top / stride, box.bottom / stride, sizes[2], binning, taps);
      add_side(box.left / stride, box.right / stride, sizes[3], binning, taps);
    }
  }
};

std::vector<simd::FeatureMap> views_of(at::TensorList maps) {
  std::vector<simd::FeatureMap> views;
  for (const at::Tensor& map : maps) views.push_back(view_of(map));
  return views;
}

struct Align : torch::autograd::Function<Align> {
  static at::Tensor forward(AutogradContext* context, at::TensorList maps,
                            const c10::intrusive_ptr<Plan>& plan) {
    at::Tensor crops =
        empty_map({std::ssize(plan->images), maps[0].size(1), plan->side, plan->side}, maps[0]);
    simd::roi_align_forward(*plan, views_of(maps), view_of(crops));
    context->saved_data["plan"] = at::IValue::make_capsule(plan);
    return crops;
  }

  static variable_list backward(AutogradContext* context, const variable_list& of_outputs) {
    const auto plan =
        c10::static_intrusive_pointer_cast<Plan>(context->saved_data["plan"].toCapsule());
    variable_list gradients;
    for (const std::vector<int64_t>& sizes : plan->map_sizes)
      gradients.push_back(at::empty(sizes, at::kFloat, at::MemoryFormat::ChannelsLast).zero_());
    simd::roi_align_backward(*plan, view_of(channels_last(of_outputs[0])), views_of(gradients));
    for (at::Tensor& gradient : gradients) gradient = gradient.to(of_outputs[0].scalar_type());
    gradients.emplace_back();
    return gradients;
  }
};

}  // namespace

at::Tensor roi_align(at::TensorList maps, int64_t first_stride, const Crops& crops,
                     const Binning& binning) {
  if (maps[0].size(1) % simd::kChannelStep != 0 || binning.samples > kMostSamples)
    return reference::roi_align(maps, first_stride, crops, binning);
  std::vector<at::Tensor> dense;
  for (const at::Tensor& map : maps) {
    TORCH_CHECK(
        map.sizes().slice(0, 2) == maps[0].sizes().slice(0, 2) && map.dtype() == maps[0].dtype(),
        "roi_align: a map of ", map.sizes(), " does not fit ", maps[0].sizes());
    dense.push_back(channels_last(map));
  }
  return Align::apply(at::TensorList(dense),
                      c10::make_intrusive<Plan>(maps, first_stride, crops, binning));
}

}  // namespace boxwright::ops::cpu
