#include "ops/cpu/simd/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/roi_align.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {
namespace {

// The pixels of one bin, and their weights.
template <class T>
struct Bin {
  Index count = 0;
  std::array<T*, BinTaps::kMost * BinTaps::kMost> pixels;
  std::array<float, BinTaps::kMost * BinTaps::kMost> weights;

  void find(const CropPlan& plan, const std::vector<FeatureMap>& maps, Index crop, Index bin) {
    const FeatureMap& map = maps[plan.maps[crop]];
    const BinTaps& down = plan.taps[2 * crop * plan.side + bin / plan.side];
    const BinTaps& across = plan.taps[(2 * crop + 1) * plan.side + bin % plan.side];
    count = 0;
    for (Index y = 0; y < down.count; ++y) {
      const Index line = (plan.images[crop] * map.height + down.cells[y]) * map.width;
      for (Index x = 0; x < across.count; ++x, ++count) {
        pixels[count] = pixel_at<T>(map, line + across.cells[x]);
        weights[count] = down.weights[y] * across.weights[x];
      }
    }
  }
};

template <Index kVectors, class T>
HWY_INLINE void gather(const Bin<T>& bin, Index channel, Index lanes, T* out) {
  Vector sums[kVectors];
  BOXWRIGHT_UNROLL for (Vector& sum : sums) sum = hn::Zero(kFloats);
  for (Index tap = 0; tap < bin.count; ++tap) {
    const Vector weight = hn::Set(kFloats, bin.weights[tap]);
    BOXWRIGHT_UNROLL for (Index v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(load(bin.pixels[tap] + channel + v * kLanes, lanes), weight, sums[v]);
    }
  }
  BOXWRIGHT_UNROLL for (Index v = 0; v < kVectors; ++v)
      store(sums[v], out + channel + v * kLanes, lanes);
}

template <Index kVectors, class T>
HWY_INLINE void scatter(const Bin<float>& bin, Index channel, Index lanes, const T* gradient) {
  Vector values[kVectors];
  BOXWRIGHT_UNROLL for (Index v = 0; v < kVectors; ++v) {
    values[v] = load(gradient + channel + v * kLanes, lanes);
  }
  for (Index tap = 0; tap < bin.count; ++tap) {
    const Vector weight = hn::Set(kFloats, bin.weights[tap]);
    float* const sums = bin.pixels[tap] + channel;
    BOXWRIGHT_UNROLL for (Index v = 0; v < kVectors; ++v) {
      store(hn::MulAdd(values[v], weight, load(sums + v * kLanes, lanes)), sums + v * kLanes,
            lanes);
    }
  }
}

constexpr Index kBlockVectors = 8;
constexpr Index kBlock = kBlockVectors * kLanes;

template <class T>
void forward(const CropPlan& plan, const std::vector<FeatureMap>& maps, const FeatureMap& crops) {
  const Index bins = plan.side * plan.side;
  run_tasks(crops.pixels(), [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    const Index channels = crops.channels;
    Bin<T> bin;
    for (Index pixel = begin; pixel < end; ++pixel) {
      bin.find(plan, maps, pixel / bins, pixel % bins);
      T* const out = pixel_at<T>(crops, pixel);
      Index c = 0;
      for (; c + kBlock <= channels; c += kBlock) gather<kBlockVectors>(bin, c, kLanes, out);
      for (; c < channels; c += kLanes) gather<1>(bin, c, channels - c, out);
    }
  });
}

// Crops overlap, so a task owns some channels of some images, and takes their crops in order.
template <class T>
void backward(const CropPlan& plan, const FeatureMap& crops, const std::vector<FeatureMap>& maps) {
  const Index bins = plan.side * plan.side;
  const Index shares = divide_up(crops.channels, kChannelPadding);  // Of each image.
  run_tasks(maps[0].batch * shares, [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    Bin<float> bin;
    for (Index crop = 0; crop < crops.batch; ++crop) {
      const Index before = plan.images[crop] * shares;
      const Index first = std::max<Index>(begin - before, 0) * kChannelPadding;
      const Index last = std::min((end - before) * kChannelPadding, crops.channels);
      for (Index index = 0; index < bins && first < last; ++index) {
        bin.find(plan, maps, crop, index);
        const T* const gradient = pixel_at<T>(crops, crop * bins + index);
        Index c = first;
        for (; c + kBlock <= last; c += kBlock) scatter<kBlockVectors>(bin, c, kLanes, gradient);
        for (; c < last; c += kLanes) scatter<1>(bin, c, last - c, gradient);
      }
    }
  });
}

void run_roi_align_forward(const CropPlan& plan, const std::vector<FeatureMap>& maps,
                           const FeatureMap& crops) {
  BOXWRIGHT_FOR_ELEMENT(crops, forward, plan, maps, crops);
}

void run_roi_align_backward(const CropPlan& plan, const FeatureMap& crops,
                            const std::vector<FeatureMap>& maps) {
  BOXWRIGHT_FOR_ELEMENT(crops, backward, plan, crops, maps);
}

}  // namespace
}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boxwright::ops::simd {

HWY_EXPORT(run_roi_align_forward);
HWY_EXPORT(run_roi_align_backward);

void roi_align_forward(const CropPlan& plan, const std::vector<FeatureMap>& maps,
                       const FeatureMap& crops) {
  HWY_DYNAMIC_DISPATCH(run_roi_align_forward)(plan, maps, crops);
}

void roi_align_backward(const CropPlan& plan, const FeatureMap& crop_gradients,
                        const std::vector<FeatureMap>& map_gradients) {
  HWY_DYNAMIC_DISPATCH(run_roi_align_backward)(plan, crop_gradients, map_gradients);
}

}  // namespace boxwright::ops::simd
#endif
