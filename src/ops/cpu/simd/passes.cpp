#include "ops/cpu/simd/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/passes.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {
namespace {

template <class T>
Rows<T> rows_from(const FeatureMap& map, Index first) {
  return {pixel_at<T>(map, first), map.channels};
}

template <class T>
void activate_with_residual(const Activated input, const T* residual, Index first, Index end,
                            T* out) {
  const Index channels = input.raw.channels;
  const T* raw = pixel_at<T>(input.raw, 0);
  for (Index row = first * channels; row < end * channels; row += channels) {
    for (Index c = 0; c < channels; c += kLanes) {
      const Vector sum = hn::Add(normalize(input, load(raw + row + c, channels - c), c),
                                 load(residual + row + c, channels - c));
      store(clamp(sum, input.low, input.high), out + row + c, channels - c);
    }
  }
}

template <class T>
void activated_pass(const Activated& input, const FeatureMap& residual, const FeatureMap& output) {
  run_tasks(output.pixels(), [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    if (residual.data == nullptr) {
      stage_activated<T>(input, begin, end - begin, rows_from<T>(output, begin));
    } else {
      activate_with_residual(input, pixel_at<T>(residual, 0), begin, end, pixel_at<T>(output, 0));
    }
  });
}

template <class T>
void gradient_pass(const RawGradient& gradient, const FeatureMap& output) {
  run_tasks(output.pixels(), [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    stage_gradient<T>(gradient, begin, end - begin, rows_from<T>(output, begin));
  });
}

template <class T>
void moments_pass(const FeatureMap& raw, const ChannelTotals& totals) {
  run_tasks_with_totals(raw.pixels(), raw.channels, totals,
                        [&](Index /*task*/, Index begin, Index end, PartialTotals* partial)
                            HWY_ATTR {
                              if (partial != nullptr)
                                add_row_moments<T>(raw, begin, end - begin, *partial);
                            });
}

template <class T>
void gate_pass(const FeatureMap& gradient, const Activated& gate, const FeatureMap& raw,
               const FeatureMap& gated, const ChannelTotals& totals) {
  run_tasks_with_totals(raw.pixels(), raw.channels, totals,
                        [&](Index /*task*/, Index begin, Index end, PartialTotals* partial)
                            HWY_ATTR {
                              if (partial == nullptr) return;
                              gate_rows(pixel_at<T>(gradient, 0), gate, pixel_at<T>(raw, 0),
                                        pixel_at<T>(gated, 0), begin, end - begin, *partial);
                            });
}

}  // namespace

void run_activated(const Activated& input, const FeatureMap& residual, const FeatureMap& output) {
  BOXWRIGHT_FOR_ELEMENT(output, activated_pass, input, residual, output);
}

void run_gradient(const RawGradient& gradient, const FeatureMap& output) {
  BOXWRIGHT_FOR_ELEMENT(output, gradient_pass, gradient, output);
}

void run_moments(const FeatureMap& raw, const ChannelTotals& totals) {
  BOXWRIGHT_FOR_ELEMENT(raw, moments_pass, raw, totals);
}

void run_gate(const FeatureMap& gradient, const Activated& gate, const FeatureMap& raw,
              const FeatureMap& gated, const ChannelTotals& totals) {
  BOXWRIGHT_FOR_ELEMENT(raw, gate_pass, gradient, gate, raw, gated, totals);
}

bool target_has_bf16() { return HWY_NATIVE_DOT_BF16 != 0; }

bool target_has_amx() { return HWY_TARGET == HWY_AVX3_SPR; }

}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boxwright::ops::simd {

HWY_EXPORT(run_activated);
HWY_EXPORT(run_gradient);
HWY_EXPORT(run_moments);
HWY_EXPORT(run_gate);
HWY_EXPORT(target_has_bf16);
HWY_EXPORT(target_has_amx);

void write_activated(const Activated& input, const FeatureMap& residual, const FeatureMap& output) {
  HWY_DYNAMIC_DISPATCH(run_activated)(input, residual, output);
}

void write_raw_gradient(const RawGradient& gradient, const FeatureMap& output) {
  HWY_DYNAMIC_DISPATCH(run_gradient)(gradient, output);
}

void add_moments(const FeatureMap& raw, const ChannelTotals& totals) {
  HWY_DYNAMIC_DISPATCH(run_moments)(raw, totals);
}

void gate_gradient(const FeatureMap& gradient, const Activated& gate, const FeatureMap& raw,
                   const FeatureMap& gated, const ChannelTotals& totals) {
  HWY_DYNAMIC_DISPATCH(run_gate)(gradient, gate, raw, gated, totals);
}

bool has_native_bf16() { return HWY_DYNAMIC_DISPATCH(target_has_bf16)(); }

bool has_matrix_unit() { return HWY_DYNAMIC_DISPATCH(target_has_amx)(); }

}  // namespace boxwright::ops::simd
#endif
