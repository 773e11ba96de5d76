#include "ops/cpu/simd/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/fusion.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {
namespace {

// With no second or third map, the first stands in with a weight of zero.
template <class T>
struct Terms {
  std::array<const T*, kMostFused> maps{};
  std::array<float, kMostFused> weights{};

  explicit Terms(const Fusion& fusion) {
    for (size_t i = 0; i < maps.size(); ++i) {
      const bool is_given = i < fusion.maps.size();
      maps[i] = pixel_at<T>(fusion.maps[is_given ? i : 0], 0);
      weights[i] = is_given ? fusion.weights[i] : 0;
    }
  }

  HWY_INLINE Vector sum(Index at, Index lanes) const {
    Vector total = hn::Zero(kFloats);
    BOXWRIGHT_UNROLL for (Index i = 0; i < kMostFused; ++i) {
      total = hn::MulAdd(load(maps[i] + at, lanes), hn::Set(kFloats, weights[i]), total);
    }
    return total;
  }
};

template <class T>
void forward(const Fusion& fusion, const FeatureMap& output) {
  run_tasks(output.pixels(), [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    const Terms<T> terms(fusion);
    const Activated activation = fusion.activation;
    T* const out = pixel_at<T>(output, 0);
    const Index last = end * output.channels;
    with_bend(activation.curve, [&](auto bend) BOXWRIGHT_INLINE_LAMBDA {
      for (Index at = begin * output.channels; at < last; at += kLanes)
        store(bend.value(terms.sum(at, last - at), activation), out + at, last - at);
    });
  });
}

using WeightSums = std::array<double, kMostFused>;

template <class T>
void backward_line(const Terms<T> terms, const Activated activation, const T* gradient,
                   const std::array<T*, kMostFused> out, Index first, Index last,
                   WeightSums& weight_sums) {
  with_bend(activation.curve, [&](auto bend) BOXWRIGHT_INLINE_LAMBDA {
    Vector sums[kMostFused];
    BOXWRIGHT_UNROLL for (Vector& sum : sums) sum = hn::Zero(kFloats);
    for (Index at = first; at < last; at += kLanes) {
      const Index lanes = last - at;
      const Vector of_sum =
          bend.times_slope(load(gradient + at, lanes), terms.sum(at, lanes), activation);
      BOXWRIGHT_UNROLL for (Index i = 0; i < kMostFused; ++i) {
        if (out[i] == nullptr) continue;
        sums[i] = hn::MulAdd(of_sum, load(terms.maps[i] + at, lanes), sums[i]);
        store(hn::Mul(of_sum, hn::Set(kFloats, terms.weights[i])), out[i] + at, lanes);
      }
    }
    BOXWRIGHT_UNROLL for (Index i = 0; i < kMostFused; ++i) weight_sums[i] +=
        hn::ReduceSum(kFloats, sums[i]);
  });
}

template <class T>
void backward(const Fusion& fusion, const FeatureMap& gradient,
              const std::vector<FeatureMap>& map_gradients, float* weight_gradients) {
  std::array<T*, kMostFused> out{};
  for (size_t i = 0; i < map_gradients.size(); ++i) out[i] = pixel_at<T>(map_gradients[i], 0);
  const Index lines = gradient.batch * gradient.height;
  const Index length = gradient.width * gradient.channels;
  std::vector<WeightSums> sums(lines);
  run_tasks(lines, [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    for (Index line = begin; line < end; ++line)
      backward_line<T>(Terms<T>(fusion), fusion.activation, pixel_at<T>(gradient, 0), out,
                       line * length, (line + 1) * length, sums[line]);
  });
  for (size_t i = 0; i < map_gradients.size(); ++i) {
    double total = 0;
    for (const WeightSums& of_line : sums) total += of_line[i];
    weight_gradients[i] = static_cast<float>(total);
  }
}

void run_fusion_forward(const Fusion& fusion, const FeatureMap& output) {
  BOXWRIGHT_FOR_ELEMENT(output, forward, fusion, output);
}

void run_fusion_backward(const Fusion& fusion, const FeatureMap& output_gradient,
                         const std::vector<FeatureMap>& map_gradients, float* weight_gradients) {
  BOXWRIGHT_FOR_ELEMENT(output_gradient, backward, fusion, output_gradient, map_gradients,
                        weight_gradients);
}

}  // namespace
}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boxwright::ops::simd {

HWY_EXPORT(run_fusion_forward);
HWY_EXPORT(run_fusion_backward);

void fuse_forward(const Fusion& fusion, const FeatureMap& output) {
  HWY_DYNAMIC_DISPATCH(run_fusion_forward)(fusion, output);
}

void fuse_backward(const Fusion& fusion, const FeatureMap& output_gradient,
                   const std::vector<FeatureMap>& map_gradients, float* weight_gradients) {
  HWY_DYNAMIC_DISPATCH(run_fusion_backward)(fusion, output_gradient, map_gradients,
                                            weight_gradients);
}

}  // namespace boxwright::ops::simd
#endif
