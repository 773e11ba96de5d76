#include <limits>

#include "ops/cpu/simd/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/max_pool.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {
namespace {

using Taps = hn::RebindToSigned<Floats>;
constexpr Taps kTaps;
constexpr hn::Rebind<uint8_t, Floats> kBytes;

template <class T>
HWY_INLINE void pool_pixel(const FeatureMap input, const Filter window, Index image, Index y,
                           Index x, T* out, uint8_t* choices) {
  const Index channels = input.channels;
  for (Index c = 0; c < channels; c += kLanes) {
    Vector best = hn::Set(kFloats, -std::numeric_limits<float>::infinity());
    auto choice = hn::Set(kTaps, 4);  // The centre, which always lies inside the map.
    BOXWRIGHT_UNROLL for (int tap = 0; tap < 9; ++tap) {
      const Index in_y = 2 * y + tap / 3 - window.top;
      const Index in_x = 2 * x + tap % 3 - window.left;
      if (in_y < 0 || in_y >= input.height || in_x < 0 || in_x >= input.width) continue;
      const Index pixel = (image * input.height + in_y) * input.width + in_x;
      const Vector value = load(pixel_at<T>(input, pixel) + c, channels - c);
      const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
      best = hn::IfThenElse(wins, value, best);
      choice = hn::IfThenElse(hn::RebindMask(kTaps, wins), hn::Set(kTaps, tap), choice);
    }
    store(best, out + c, channels - c);
    hn::StoreN(hn::DemoteTo(kBytes, choice), kBytes, choices + c, channels - c);
  }
}

template <class T>
void forward(const FeatureMap& input, const Filter& window, const FeatureMap& output,
             uint8_t* choices) {
  run_tasks(output.batch * output.height, [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    for (Index line = begin; line < end; ++line) {
      const Index image = line / output.height;
      const Index y = line % output.height;
      for (Index x = 0; x < output.width; ++x) {
        const Index pixel = line * output.width + x;
        pool_pixel(input, window, image, y, x, pixel_at<T>(output, pixel),
                   choices + pixel * output.channels);
      }
    }
  });
}

// An input pixel collects from the one, two or four windows that cover it.
template <class T>
HWY_INLINE void collect_pixel(const FeatureMap gradient, const Filter window,
                              const uint8_t* choices, Index image, Index y, Index x, T* out) {
  const Index channels = gradient.channels;
  const Index last_y = std::min((y + window.top) / 2, gradient.height - 1);
  const Index last_x = std::min((x + window.left) / 2, gradient.width - 1);
  for (Index c = 0; c < channels; c += kLanes) {
    Vector sum = hn::Zero(kFloats);
    for (Index out_y = (y + window.top - 1) / 2; out_y <= last_y; ++out_y) {
      for (Index out_x = (x + window.left - 1) / 2; out_x <= last_x; ++out_x) {
        const Index at =
            ((image * gradient.height + out_y) * gradient.width + out_x) * channels + c;
        const auto tap =
            static_cast<int>((y - 2 * out_y + window.top) * 3 + x - 2 * out_x + window.left);
        const auto choice = hn::PromoteTo(kTaps, hn::LoadN(kBytes, choices + at, channels - c));
        const auto chosen = hn::RebindMask(kFloats, hn::Eq(choice, hn::Set(kTaps, tap)));
        sum = hn::MaskedAddOr(sum, chosen, sum, load(pixel_at<T>(gradient, 0) + at, channels - c));
      }
    }
    store(sum, out + c, channels - c);
  }
}

template <class T>
void backward(const FeatureMap& output_gradient, const Filter& window, const uint8_t* choices,
              const FeatureMap& input) {
  run_tasks(input.batch * input.height, [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    for (Index line = begin; line < end; ++line) {
      const Index image = line / input.height;
      const Index y = line % input.height;
      for (Index x = 0; x < input.width; ++x) {
        collect_pixel(output_gradient, window, choices, image, y, x,
                      pixel_at<T>(input, line * input.width + x));
      }
    }
  });
}

}  // namespace

void run_pool_forward(const FeatureMap& input, const Filter& window, const FeatureMap& output,
                      uint8_t* choices) {
  BOXWRIGHT_FOR_ELEMENT(input, forward, input, window, output, choices);
}

void run_pool_backward(const FeatureMap& output_gradient, const Filter& window,
                       const uint8_t* choices, const FeatureMap& input_gradient) {
  BOXWRIGHT_FOR_ELEMENT(input_gradient, backward, output_gradient, window, choices, input_gradient);
}

}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boxwright::ops::simd {

HWY_EXPORT(run_pool_forward);
HWY_EXPORT(run_pool_backward);

void max_pool_forward(const FeatureMap& input, const Filter& window, const FeatureMap& output,
                      uint8_t* choices) {
  HWY_DYNAMIC_DISPATCH(run_pool_forward)(input, window, output, choices);
}

void max_pool_backward(const FeatureMap& output_gradient, const Filter& window,
                       const uint8_t* choices, const FeatureMap& input_gradient) {
  HWY_DYNAMIC_DISPATCH(run_pool_backward)(output_gradient, window, choices, input_gradient);
}

}  // namespace boxwright::ops::simd
#endif
