#include <array>
#include <utility>

#include "ops/cpu/simd/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {
namespace {

// Pixels of a line that are worked on at once. A line's remainder goes in narrow blocks.
constexpr Index kWideBlock = kManyRegisters ? 8 : 4;
constexpr Index kNarrowBlock = 2;

// The last few lines of a map in fp32, with zeros to their left and right.
class LineRing {
 public:
  LineRing(const FeatureMap& map, Index lines)
      : stride_(padded(map.channels)),
        line_size_((map.width + 2 * kMargin) * stride_),
        held_(lines, -1),
        values_(Scratch<float>::zeros(lines * line_size_)) {}

  // Lines are counted through the whole batch. `stage(rows)` fills one that is not held.
  template <class Stage>
  const float* line(Index index, const Stage& stage) {
    const Index slot = index % std::ssize(held_);
    float* pixels = values_.data() + slot * line_size_ + kMargin * stride_;
    if (std::exchange(held_[slot], index) != index) stage(Rows<float>{pixels, stride_});
    return pixels;
  }

 private:
  static constexpr Index kMargin = 4;  // Half the largest filter, and a narrow block's overhang.

  Index stride_;
  Index line_size_;
  std::vector<Index> held_;
  Scratch<float> values_;
};

// [channels, taps] becomes [taps, padded channels].
Scratch<float> weights_by_tap(const Filter& filter, Index channels) {
  const Index taps = filter.size * filter.size;
  auto by_tap = Scratch<float>::zeros(taps * padded(channels));
  for (Index c = 0; c < channels; ++c) {
    for (Index tap = 0; tap < taps; ++tap) {
      by_tap.data()[tap * padded(channels) + c] = filter.weights[c * taps + tap];
    }
  }
  return by_tap;
}

template <class T, Index kSize, Index kStride>
class Depthwise {
 public:
  static void run(const ForwardPass& pass) {
    const FeatureMap& input = pass.input.raw;
    const FeatureMap& output = pass.output;
    const auto weights = weights_by_tap(pass.filter, input.channels);
    run_tasks_with_totals(
        output.batch * output.height, output.channels, pass.output_totals,
        [&](Index /*task*/, Index begin, Index end, PartialTotals* totals) HWY_ATTR {
          LineRing ring(input, kSize);
          for (Index line = begin; line < end; ++line) {
            Lines lines{};
            for (Index ky = 0; ky < kSize; ++ky) {
              const Index y = line % output.height * kStride + ky - kPadding;
              if (y < 0 || y >= input.height) continue;
              const Index source = line / output.height * input.height + y;
              lines[ky] = ring.line(source, [&](Rows<float> rows) HWY_ATTR {
                stage_activated<T>(pass.input, source * input.width, input.width, rows);
              });
            }
            Index x = 0;
            for (; x + kWideBlock <= output.width; x += kWideBlock) {
              forward_block<kWideBlock>(lines, weights.data(), output, line, x);
            }
            for (; x < output.width; x += kNarrowBlock) {
              forward_block<kNarrowBlock>(lines, weights.data(), output, line, x);
            }
            if (totals != nullptr) {
              add_row_moments<T>(output, line * output.width, output.width, *totals);
            }
          }
        });
  }

  // Walks the input, since both of an input pixel's products are with the same output gradients.
  static void run(const BackwardPass& pass) {
    const FeatureMap& input = pass.input.raw;
    const FeatureMap& output = pass.output_gradient.raw;
    const auto weights = weights_by_tap(pass.filter, input.channels);
    std::vector<Scratch<float>> sums(task_count(input.batch * input.height));
    run_tasks_with_totals(
        input.batch * input.height, input.channels, pass.input_totals,
        [&](Index task, Index begin, Index end, PartialTotals* totals) HWY_ATTR {
          sums[task] = Scratch<float>::zeros(kSize * kSize * padded(input.channels));
          LineRing ring(output, kSize);
          for (Index line = begin; line < end; ++line) {
            Lines lines{};
            for (Index ky = kSize - 1; ky >= 0; --ky) {
              const Index y = line % input.height + kPadding - ky;
              if (y < 0 || y % kStride != 0 || y / kStride >= output.height) continue;
              const Index source = line / input.height * output.height + y / kStride;
              lines[ky] = ring.line(source, [&](Rows<float> rows) HWY_ATTR {
                stage_gradient<T>(pass.output_gradient, source * output.width, output.width, rows);
              });
            }
            Index x = 0;
            for (; x + kWideBlock <= input.width; x += kWideBlock) {
              backward_block<kWideBlock>(lines, weights.data(), sums[task].data(), pass, line, x);
            }
            for (; x < input.width; x += kNarrowBlock) {
              backward_block<kNarrowBlock>(lines, weights.data(), sums[task].data(), pass, line, x);
            }
            if (totals != nullptr) {
              gate_input_gradient<T>(pass, line * input.width, input.width, *totals);
            }
          }
        });
    write_weight_gradient(sums, input.channels, pass.weight_gradient);
  }

 private:
  static constexpr Index kPadding = kSize / 2;
  using Lines = std::array<const float*, kSize>;  // For each filter row; null outside the map.

  template <Index kBlock>
  static HWY_INLINE void forward_block(const Lines& lines, const float* weights,
                                       const FeatureMap output, Index line, Index x) {
    const Index channels = output.channels;
    const Index stride = padded(channels);
    T* const out = pixel_at<T>(output, line * output.width + x);
    for (Index c = 0; c < channels; c += kLanes) {
      Vector sums[kBlock];
      BOXWRIGHT_UNROLL for (Vector& sum : sums) sum = hn::Zero(kFloats);
      for (Index ky = 0; ky < kSize; ++ky) {
        if (lines[ky] == nullptr) continue;
        Vector taps[kSize];
        BOXWRIGHT_UNROLL for (Index kx = 0; kx < kSize; ++kx) {
          taps[kx] = load(weights + (ky * kSize + kx) * stride + c);
        }
        const float* in = lines[ky] + (x * kStride - kPadding) * stride + c;
        BOXWRIGHT_UNROLL for (Index i = 0; i < (kBlock - 1) * kStride + kSize; ++i) {
          const Vector value = load(in + i * stride);
          BOXWRIGHT_UNROLL for (Index kx = 0; kx < kSize; ++kx) {
            const Index b = (i - kx) / kStride;
            if (i >= kx && (i - kx) % kStride == 0 && b < kBlock) {
              sums[b] = hn::MulAdd(taps[kx], value, sums[b]);
            }
          }
        }
      }
      BOXWRIGHT_UNROLL for (Index b = 0; b < kBlock; ++b) {
        if (kBlock == kWideBlock || x + b < output.width) {
          store(sums[b], out + b * channels + c, channels - c);
        }
      }
    }
  }

  template <Index kBlock>
  static HWY_INLINE void backward_block(const Lines& lines, const float* weights,
                                        float* weight_sums, const BackwardPass& pass, Index line,
                                        Index x) {
    const Activated input = pass.input;
    const Index channels = input.raw.channels;
    const Index stride = padded(channels);
    const Index present = kBlock == kWideBlock ? kBlock : input.raw.width - x;
    const T* const raw = pixel_at<T>(input.raw, line * input.raw.width + x);
    T* const out = pixel_at<T>(pass.input_gradient, line * input.raw.width + x);
    for (Index c = 0; c < channels; c += kLanes) {
      Vector values[kBlock];
      Vector gradients[kBlock];
      BOXWRIGHT_UNROLL for (Index b = 0; b < kBlock; ++b) {
        gradients[b] = hn::Zero(kFloats);
        values[b] = b < present ? activate(input, load(raw + b * channels + c, channels - c), c)
                                : hn::Zero(kFloats);
      }
      for (Index ky = 0; ky < kSize; ++ky) {
        if (lines[ky] == nullptr) continue;
        const Index first_tap = ky * kSize * stride + c;
        Vector taps[kSize];
        Vector tap_sums[kSize];
        BOXWRIGHT_UNROLL for (Index kx = 0; kx < kSize; ++kx) {
          taps[kx] = load(weights + first_tap + kx * stride);
          tap_sums[kx] = load(weight_sums + first_tap + kx * stride);
        }
        const float* from = lines[ky] + x / kStride * stride + c;
        BOXWRIGHT_UNROLL
        for (Index i = -(kPadding / kStride); i <= (kBlock - 1 + kPadding) / kStride; ++i) {
          const Vector gradient = load(from + i * stride);
          BOXWRIGHT_UNROLL for (Index kx = 0; kx < kSize; ++kx) {
            const Index b = i * kStride + kx - kPadding;
            if (b < 0 || b >= kBlock) continue;
            gradients[b] = hn::MulAdd(taps[kx], gradient, gradients[b]);
            tap_sums[kx] = hn::MulAdd(values[b], gradient, tap_sums[kx]);
          }
        }
        BOXWRIGHT_UNROLL for (Index kx = 0; kx < kSize; ++kx) {
          store(tap_sums[kx], weight_sums + first_tap + kx * stride);
        }
      }
      BOXWRIGHT_UNROLL for (Index b = 0; b < kBlock; ++b) {
        if (b < present) store(gradients[b], out + b * channels + c, channels - c);
      }
    }
  }

  static void write_weight_gradient(const std::vector<Scratch<float>>& sums, Index channels,
                                    float* gradient) {
    constexpr Index kTaps = kSize * kSize;
    for (Index tap = 0; tap < kTaps; ++tap) {
      for (Index c = 0; c < channels; c += kLanes) {
        float lanes[kLanes];
        store(sum_over_tasks(sums, tap * padded(channels) + c), lanes);
        for (Index i = 0; i < std::min(kLanes, channels - c); ++i) {
          gradient[(c + i) * kTaps + tap] = lanes[i];
        }
      }
    }
  }
};

template <class T, class Pass>
void run_for_filter(const Pass& pass) {
  const Filter& filter = pass.filter;
  if (filter.size == 3 && filter.stride == 1) Depthwise<T, 3, 1>::run(pass);
  if (filter.size == 3 && filter.stride == 2) Depthwise<T, 3, 2>::run(pass);
  if (filter.size == 5 && filter.stride == 1) Depthwise<T, 5, 1>::run(pass);
  if (filter.size == 5 && filter.stride == 2) Depthwise<T, 5, 2>::run(pass);
}

}  // namespace

void run_depthwise_forward(const ForwardPass& pass) {
  BOXWRIGHT_FOR_ELEMENT(pass.output, run_for_filter, pass);
}

void run_depthwise_backward(const BackwardPass& pass) {
  BOXWRIGHT_FOR_ELEMENT(pass.input.raw, run_for_filter, pass);
}

}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boxwright::ops::simd {

HWY_EXPORT(run_depthwise_forward);
HWY_EXPORT(run_depthwise_backward);

void depthwise_forward(const ForwardPass& pass) {
  HWY_DYNAMIC_DISPATCH(run_depthwise_forward)(pass);
}

void depthwise_backward(const BackwardPass& pass) {
  HWY_DYNAMIC_DISPATCH(run_depthwise_backward)(pass);
}

}  // namespace boxwright::ops::simd
#endif
