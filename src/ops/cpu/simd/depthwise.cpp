#include <array>
#include <utility>

#include "ops/cpu/simd/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd/lookahead.h"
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

// Weights lie with all the taps of one vector of channels together.
template <Index kSize>
constexpr Index tap_offset(Index first_channel, Index tap) {
  return first_channel * kSize * kSize + tap * kLanes;
}

// A line's arithmetic fetches the lines that come next, a little at each step.
template <Index kValues, class T>
HWY_INLINE void fetch_next(const T*& values) {
  BOXWRIGHT_UNROLL for (Index i = 0; i < kValues; i += kCacheLine / sizeof(T))
      hwy::Prefetch(values + i);
  values += kValues;
}

// Calls `work.block` over a line. `work` is a copy, so that no store can seem to change it.
template <class Work>
HWY_NOINLINE void walk_line(const Work& original, Index width, Index channels) {
  constexpr Index kChannelsInCache = 96;  // Their weights stay in the L1 cache along the line.
  Work work = original;
  for (Index first = 0; first < channels; first += kChannelsInCache) {
    const Index end = std::min(first + kChannelsInCache, channels);
    Index x = 0;
    for (; x + kWideBlock <= width; x += kWideBlock) {
      for (Index c = first; c < end; c += kLanes) work.template block<kWideBlock>(x, c, kWideBlock);
    }
    for (; x < width; x += kNarrowBlock) {
      for (Index c = first; c < end; c += kLanes)
        work.template block<kNarrowBlock>(x, c, width - x);
    }
  }
}

template <Index kSize>
using Lines = std::array<const float*, kSize>;  // For each filter row; null outside the map.

template <class T, Index kSize, Index kStride>
struct ForwardLine {
  Lines<kSize> lines;
  const float* weights;
  T* out;
  Index channels;
  RecentTotals totals;
  const T* coming_input;
  const T* coming_output;
  Activated finish;
  Index left;  // The padding.

  template <Index kBlock>
  HWY_INLINE void block(Index x, Index c, Index present) {
    fetch_next<kBlock * kLanes * kStride * kStride>(coming_input);
    fetch_next<kBlock * kLanes>(coming_output);
    const Index stride = padded(channels);
    Vector sums[kBlock];
    BOXWRIGHT_UNROLL for (Vector& sum : sums) sum = hn::Zero(kFloats);
    BOXWRIGHT_UNROLL for (Index ky = 0; ky < kSize; ++ky) {
      if (lines[ky] == nullptr) continue;
      Vector taps[kSize];
      BOXWRIGHT_UNROLL for (Index kx = 0; kx < kSize; ++kx) {
        taps[kx] = load(weights + tap_offset<kSize>(c, ky * kSize + kx));
      }
      const float* in = lines[ky] + (x * kStride - left) * stride + c;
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
    if (finish.scale != nullptr) {
      BOXWRIGHT_UNROLL for (Vector& sum : sums) sum = clamped(finish, sum, c);
    }
    VectorTotals moments;
    BOXWRIGHT_UNROLL for (Index b = 0; b < kBlock; ++b) {
      if (b >= present) break;
      store(sums[b], out + (x + b) * channels + c, channels - c);
      moments.add({sums[b], sums[b]});
    }
    if (totals.plain != nullptr) moments.add_to(totals, c);
  }
};

// A line's activated values and their slopes. A curve is too much work to fit in a block's
// registers.
struct CurvedLine {
  float* values = nullptr;
  float* slopes = nullptr;

  template <class T>
  HWY_NOINLINE void fill(const Activated input, const T* raw) const {
    const Index channels = input.raw.channels;
    const CurvedLine line = *this;
    with_bend(input.curve, [&](auto bend) BOXWRIGHT_INLINE_LAMBDA {
      for (Index row = 0; row < input.raw.width * channels; row += channels) {
        for (Index c = 0; c < channels; c += kLanes) {
          const Vector level = normalize(input, load(raw + row + c, channels - c), c);
          const Vector slope = bend.times_slope(hn::Set(kFloats, 1), level, input);
          store(bend.value(level, input), line.values + row + c, channels - c);
          store(slope, line.slopes + row + c, channels - c);
        }
      }
    });
  }
};

// A line of the input, since both of an input pixel's products are with the same output gradients.
template <class T, Index kSize, Index kStride, Index kPadding>
struct BackwardLine {
  Lines<kSize> lines;
  const float* weights;
  float* weight_sums;
  Activated input;
  const T* raw;
  T* out;
  RecentTotals totals;
  std::array<const T*, 2> coming_input;  // Raw values and their gradient.
  std::array<const T*, 2> coming_output;
  CurvedLine curved;  // Null for a clamp.

  HWY_INLINE Vector value_at(Index offset, Index c) const {
    const Index lanes = input.raw.channels - c;
    return curved.values != nullptr ? load(curved.values + offset, lanes)
                                    : clamped(input, load(raw + offset, lanes), c);
  }

  template <Index kBlock>
  HWY_INLINE void block(Index x, Index c, Index present) {
    BOXWRIGHT_UNROLL for (const T*& next : coming_input) fetch_next<kBlock * kLanes>(next);
    BOXWRIGHT_UNROLL for (const T*& next : coming_output)
        fetch_next<kBlock * kLanes / kStride>(next);
    const Index channels = input.raw.channels;
    const Index stride = padded(channels);
    Vector values[kBlock];
    Vector gradients[kBlock];
    BOXWRIGHT_UNROLL for (Index b = 0; b < kBlock; ++b) {
      gradients[b] = hn::Zero(kFloats);
      values[b] = b < present ? value_at((x + b) * channels + c, c) : hn::Zero(kFloats);
    }
    BOXWRIGHT_UNROLL for (Index ky = 0; ky < kSize; ++ky) {
      if (lines[ky] == nullptr) continue;
      const Index first_tap = tap_offset<kSize>(c, ky * kSize);
      Vector tap_sums[kSize];
      BOXWRIGHT_UNROLL for (Index kx = 0; kx < kSize; ++kx) {
        tap_sums[kx] = load(weight_sums + first_tap + kx * kLanes);
      }
      const float* from = lines[ky] + x / kStride * stride + c;
      BOXWRIGHT_UNROLL
      for (Index i = -((kSize - 1 - kPadding) / kStride); i <= (kBlock - 1 + kPadding) / kStride;
           ++i) {
        const Vector gradient = load(from + i * stride);
        BOXWRIGHT_UNROLL for (Index kx = 0; kx < kSize; ++kx) {
          const Index b = i * kStride + kx - kPadding;
          if (b < 0 || b >= kBlock) continue;
          gradients[b] =
              hn::MulAdd(load(weights + first_tap + kx * kLanes), gradient, gradients[b]);
          tap_sums[kx] = hn::MulAdd(values[b], gradient, tap_sums[kx]);
        }
      }
      BOXWRIGHT_UNROLL for (Index kx = 0; kx < kSize; ++kx) {
        store(tap_sums[kx], weight_sums + first_tap + kx * kLanes);
      }
    }
    VectorTotals sums;
    BOXWRIGHT_UNROLL for (Index b = 0; b < kBlock; ++b) {
      if (b >= present) break;
      const Index offset = (x + b) * channels + c;
      const Summands terms{curved.slopes != nullptr
                               ? hn::Mul(gradients[b], load(curved.slopes + offset, channels - c))
                               : gated(gradients[b], values[b], input),
                           load(raw + offset, channels - c)};
      store(terms.value, out + offset, channels - c);
      sums.add(terms);
    }
    if (totals.plain != nullptr) sums.add_to(totals, c);
  }
};

template <class T, Index kSize, Index kStride>
class Depthwise {
 public:
  static void run(const ForwardPass& pass) {
    const FeatureMap& input = pass.input.raw;
    const FeatureMap& output = pass.output;
    const auto weights = interleaved_weights(pass.filter.weights, input.channels);
    const auto run_lines = [&](Index /*task*/, Index begin, Index end,
                               PartialTotals* totals) HWY_ATTR {
      LineRing ring(input, kSize);
      for (Index line = begin; line < end; ++line) {
        const Index image_top = line / output.height * input.height;
        const Index top = line % output.height * kStride - pass.filter.top;
        Lines<kSize> lines{};
        for (Index y = std::max<Index>(top, 0); y < std::min(top + kSize, input.height); ++y) {
          lines[y - top] = ring.line(image_top + y, [&](Rows<float> rows) HWY_ATTR {
            stage_activated<T>(pass.input, (image_top + y) * input.width, input.width, rows);
          });
        }
        const ForwardLine<T, kSize, kStride> work{lines,
                                                  weights.data(),
                                                  line_at(output, line),
                                                  output.channels,
                                                  recent_of(totals),
                                                  line_at(input, image_top + top + kSize),
                                                  line_at(output, line + 1),
                                                  pass.finish,
                                                  pass.filter.left};
        walk_line(work, output.width, output.channels);
        if (totals != nullptr) totals->count_pixels(output.width);
      }
    };
    run_tasks_with_totals(output.batch * output.height, output.channels, pass.output_totals,
                          run_lines);
  }

  template <Index kLeft = kSize / 2>
  static void run(const BackwardPass& pass) {
    if constexpr (kStride == 2 && kLeft == kSize / 2) {
      if (pass.filter.left < kLeft) {
        run<kLeft - 1>(pass);
        return;
      }
    }
    const FeatureMap& input = pass.input.raw;
    const FeatureMap& output = pass.output_gradient.raw;
    const auto weights = interleaved_weights(pass.filter.weights, input.channels);
    std::vector<Scratch<float>> sums(task_count(input.batch * input.height));
    const auto run_lines = [&](Index task, Index begin, Index end, PartialTotals* totals) HWY_ATTR {
      sums[task] = Scratch<float>::zeros(kTaps * padded(input.channels));
      LineRing ring(output, kSize);
      const Index line_size = pass.input.curve == Curve::clamp ? 0 : input.width * input.channels;
      const Scratch<float> staged(2 * line_size);
      const CurvedLine curved =
          line_size > 0 ? CurvedLine{staged.data(), staged.data() + line_size} : CurvedLine();
      for (Index line = begin; line < end; ++line) {
        const Index image_top = line / input.height * output.height;
        const Index bottom = line % input.height + pass.filter.top;
        Lines<kSize> lines{};
        for (Index ky = kSize - 1; ky >= 0; --ky) {
          const Index y = bottom - ky;
          if (y < 0 || y % kStride != 0 || y / kStride >= output.height) continue;
          const Index source = image_top + y / kStride;
          lines[ky] = ring.line(source, [&](Rows<float> rows) HWY_ATTR {
            stage_gradient<T>(pass.output_gradient, source * output.width, output.width, rows);
          });
        }
        const Index coming = image_top + bottom / kStride + 1;
        if (line_size > 0) curved.fill(pass.input, line_at(input, line));
        const BackwardLine<T, kSize, kStride, kLeft> work{
            lines,
            weights.data(),
            sums[task].data(),
            pass.input,
            line_at(input, line),
            line_at(pass.input_gradient, line),
            recent_of(totals),
            {line_at(input, line + 1), line_at(pass.input_gradient, line + 1)},
            {line_at(output, coming), line_at(pass.output_gradient.gated, coming)},
            curved};
        walk_line(work, input.width, input.channels);
        if (totals != nullptr) totals->count_pixels(input.width);
      }
    };
    run_tasks_with_totals(input.batch * input.height, input.channels, pass.input_totals, run_lines);
    write_weight_gradient(sums, input.channels, pass.weight_gradient);
  }

 private:
  static constexpr Index kTaps = kSize * kSize;

  static T* line_at(const FeatureMap& map, Index line) {
    return pixel_at<T>(map, line * map.width);
  }

  static RecentTotals recent_of(const PartialTotals* totals) {
    return totals != nullptr ? totals->recent() : RecentTotals();
  }

  static Scratch<float> interleaved_weights(const float* weights, Index channels) {
    auto result = Scratch<float>::zeros(kTaps * padded(channels));
    for (Index c = 0; c < channels; ++c) {
      for (Index tap = 0; tap < kTaps; ++tap) {
        result.data()[tap_offset<kSize>(c - c % kLanes, tap) + c % kLanes] =
            weights[c * kTaps + tap];
      }
    }
    return result;
  }

  static void write_weight_gradient(const std::vector<Scratch<float>>& sums, Index channels,
                                    float* gradient) {
    for (Index tap = 0; tap < kTaps; ++tap) {
      for (Index c = 0; c < channels; c += kLanes) {
        float lanes[kLanes];
        store(sum_over_tasks(sums, tap_offset<kSize>(c, tap)), lanes);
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
