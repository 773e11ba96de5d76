#include "ops/cpu/simd/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/excitation.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd/lookahead.h"
#include "ops/cpu/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {
namespace {

// These passes read maps from memory, in an order that the processor does not foresee.
template <class T>
HWY_INLINE void fetch_ahead(const T* value, Index channels) {
  hwy::Prefetch(value + kStrip * channels);
}

// Calls `visit(part, image, first_pixel, count)` for parts of the batch that lie within one image.
template <class Visit>
HWY_INLINE void each_part(const FeatureMap& map, Index begin, Index end, const Visit& visit) {
  const Index pixels = map.height * map.width;
  for (Index part = begin; part < end; ++part) {
    const Index first = part * pixels / kSumsPerImage;
    visit(part, part / kSumsPerImage, first, (part + 1) * pixels / kSumsPerImage - first);
  }
}

template <class T>
void sum_pixels(const Activated input, Index first, Index count, PartialTotals& totals) {
  const T* raw = pixel_at<T>(input.raw, 0);
  with_bend(input.curve, [&](auto bend) BOXWRIGHT_INLINE_LAMBDA {
    add_to_totals(first, count, input.raw.channels, totals,
                  [=](Index offset, Index c, Index lanes) BOXWRIGHT_INLINE_LAMBDA {
                    fetch_ahead(raw + offset, input.raw.channels);
                    const Vector value =
                        bend.value(normalize(input, load(raw + offset, lanes), c), input);
                    return Summands{value, hn::Zero(kFloats)};
                  });
  });
}

template <class T>
void sum_parts(const Activated& input, float* sums) {
  const Index channels = input.raw.channels;
  run_tasks(input.raw.batch * kSumsPerImage, [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    each_part(input.raw, begin, end,
              [&](Index part, Index /*image*/, Index first, Index count) HWY_ATTR {
                PartialTotals totals(channels);
                sum_pixels<T>(input, first, count, totals);
                std::vector<double> whole(2 * padded(channels));
                totals.add_to({whole.data(), whole.data() + padded(channels)});
                std::copy_n(whole.begin(), channels, sums + part * channels);
              });
  });
}

template <class T>
void gate_pixels(T* gradient, const Activated input, const float* offsets, Index first, Index count,
                 PartialTotals& totals) {
  const T* raw = pixel_at<T>(input.raw, 0);
  with_bend(input.curve, [&](auto bend) BOXWRIGHT_INLINE_LAMBDA {
    add_to_totals(
        first, count, input.raw.channels, totals,
        [=](Index offset, Index c, Index lanes) BOXWRIGHT_INLINE_LAMBDA {
          fetch_ahead(raw + offset, input.raw.channels);
          fetch_ahead(gradient + offset, input.raw.channels);
          const Vector level = load(raw + offset, lanes);
          const Vector ungated = hn::MulAdd(load(gradient + offset, lanes),
                                            load(input.gates + c, lanes), load(offsets + c, lanes));
          const Summands terms{bend.times_slope(ungated, normalize(input, level, c), input), level};
          store(terms.value, gradient + offset, lanes);
          return terms;
        });
  });
}

template <class T>
void gate_parts(const FeatureMap& gradient, const Activated& input, const float* offsets,
                const ChannelTotals& totals) {
  const Index channels = gradient.channels;
  run_tasks_with_totals(
      gradient.batch * kSumsPerImage, channels, totals,
      [&](Index /*task*/, Index begin, Index end, PartialTotals* partial) HWY_ATTR {
        if (partial == nullptr) return;
        each_part(gradient, begin, end,
                  [&](Index /*part*/, Index image, Index first, Index count) HWY_ATTR {
                    Activated of_image = input;
                    of_image.gates += image * channels;
                    gate_pixels(pixel_at<T>(gradient, 0), of_image, offsets + image * channels,
                                first, count, *partial);
                  });
      });
}

void run_image_sums(const Activated& input, float* sums) {
  BOXWRIGHT_FOR_ELEMENT(input.raw, sum_parts, input, sums);
}

void run_excited_gate(const FeatureMap& gradient, const Activated& input, const float* offsets,
                      const ChannelTotals& totals) {
  BOXWRIGHT_FOR_ELEMENT(gradient, gate_parts, gradient, input, offsets, totals);
}

}  // namespace
}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boxwright::ops::simd {

HWY_EXPORT(run_image_sums);
HWY_EXPORT(run_excited_gate);

void sum_by_image(const Activated& input, float* sums) {
  HWY_DYNAMIC_DISPATCH(run_image_sums)(input, sums);
}

void gate_excited_gradient(const FeatureMap& gradient, const Activated& input, const float* offsets,
                           const ChannelTotals& totals) {
  HWY_DYNAMIC_DISPATCH(run_excited_gate)(gradient, input, offsets, totals);
}

}  // namespace boxwright::ops::simd
#endif
