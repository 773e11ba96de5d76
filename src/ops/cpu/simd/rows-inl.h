// Steps on a run of pixels, shared by the kernels. Included once for each instruction set.
#if defined(BOXWRIGHT_SIMD_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BOXWRIGHT_SIMD_ROWS_INL_H
#undef BOXWRIGHT_SIMD_ROWS_INL_H
#else
#define BOXWRIGHT_SIMD_ROWS_INL_H
#endif

#include <hwy/highway.h>

#include <numbers>

#include "ops/cpu/simd/scratch.h"

// Loops over arrays of vectors must unroll fully for the arrays to live in registers.
#undef BOXWRIGHT_UNROLL
#define BOXWRIGHT_UNROLL _Pragma("GCC unroll 32")

#undef BOXWRIGHT_INLINE_LAMBDA
#define BOXWRIGHT_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

// Calls a function template for the element type of a map.
#undef BOXWRIGHT_FOR_ELEMENT
#define BOXWRIGHT_FOR_ELEMENT(map, function, ...)                          \
  ((map).element == Element::bf16 ? function<hwy::bfloat16_t>(__VA_ARGS__) \
                                  : function<float>(__VA_ARGS__))

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kChannelPadding>;
using Vector = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr Index kLanes = hn::MaxLanes(kFloats);
constexpr bool kManyRegisters = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64;

// Loads and stores convert to and from fp32, and touch no more than `count` values. That is a
// multiple of kStep, so up to that width every vector is whole, and no test is compiled.
template <Index kStep = kChannelStep, class T>
HWY_INLINE Vector load(const T* from, Index count = kLanes) {
  const hn::Rebind<T, Floats> tag;
  const bool is_whole = kLanes <= kStep || HWY_LIKELY(count >= kLanes);
  const auto values = is_whole ? hn::LoadU(tag, from) : hn::LoadN(tag, from, count);
  if constexpr (hwy::IsSame<T, float>()) {
    return values;
  } else {
    return hn::PromoteTo(kFloats, values);
  }
}

template <Index kStep = kChannelStep, class T>
HWY_INLINE void store(Vector values, T* to, Index count = kLanes) {
  const hn::Rebind<T, Floats> tag;
  hn::Vec<decltype(tag)> converted;
  if constexpr (hwy::IsSame<T, float>()) {
    converted = values;
  } else {
    converted = hn::DemoteTo(tag, values);
  }
  if (kLanes <= kStep || HWY_LIKELY(count >= kLanes)) {
    hn::StoreU(converted, tag, to);
  } else {
    hn::StoreN(converted, tag, to, count);
  }
}

template <class T>
HWY_INLINE T* pixel_at(const FeatureMap& map, Index pixel) {
  return static_cast<T*>(map.data) + pixel * map.channels;
}

// On x86 the second operand of Min and Max wins against NaN, so NaN passes through.
HWY_INLINE Vector clamp(Vector values, float low, float high) {
  return hn::Min(hn::Set(kFloats, high), hn::Max(hn::Set(kFloats, low), values));
}

HWY_INLINE Vector normalize(const Activated& input, Vector raw, Index channel) {
  return hn::MulAdd(raw, load(input.scale + channel), load(input.shift + channel));
}

// 2^power, good to 2e-7. It saturates early and simply, which Highway's Exp does not.
HWY_INLINE Vector two_to_the(Vector power) {
  const hn::RebindToSigned<Floats> integers;
  const auto all = [](float value) BOXWRIGHT_INLINE_LAMBDA { return hn::Set(kFloats, value); };
  // Adding this leaves the nearest whole number in a float's last bits, with an exponent's bias.
  const Vector rounder = all(0x1.8p23F + 127);
  const Vector limited = clamp(power, -120, 120);
  const Vector shifted = hn::Add(limited, rounder);
  const Vector rest = hn::Sub(limited, hn::Sub(shifted, rounder));
  // In halves that do not wait for each other.
  const Vector square = hn::Mul(rest, rest);
  const Vector high = hn::MulAdd(hn::MulAdd(all(0.00132647269F), rest, all(0.00967151266F)), square,
                                 hn::MulAdd(all(0.0555073374F), rest, all(0.240222421F)));
  // NOLINTNEXTLINE(modernize-use-std-numbers): a fitted value, which lies near ln 2.
  const Vector sum = hn::MulAdd(high, square, hn::MulAdd(all(0.693146978F), rest, all(1)));
  return hn::Mul(sum, hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(integers, shifted))));
}

HWY_INLINE Vector exponential(Vector power, float factor) {
  return two_to_the(hn::Mul(power, hn::Set(kFloats, factor * std::numbers::log2e_v<float>)));
}

HWY_INLINE Vector sigmoid(Vector level) {
  const Vector one = hn::Set(kFloats, 1);
  return hn::Div(one, hn::Add(one, exponential(level, -1)));
}

// `level` is the value before the clamp, or after it: they lie on the same side of each bound.
HWY_INLINE Vector gated(Vector gradient, Vector level, const Activated& gate) {
  return hn::IfThenElseZero(hn::And(hn::Gt(level, hn::Set(kFloats, gate.low)),
                                    hn::Lt(level, hn::Set(kFloats, gate.high))),
                            gradient);
}

// An activation. Other than the clamp, each is its level times a share that depends on the level.
template <Curve kCurve>
struct Bend {
  static HWY_INLINE Vector share(Vector level) {
    if constexpr (kCurve == Curve::silu) return sigmoid(level);
    if constexpr (kCurve == Curve::hard_swish)
      return clamp(hn::MulAdd(level, hn::Set(kFloats, 1.0F / 6), hn::Set(kFloats, 0.5F)), 0, 1);
    return hn::IfThenElse(hn::Gt(level, hn::Zero(kFloats)), hn::Set(kFloats, 1),
                          hn::Set(kFloats, kLeak));
  }

  static HWY_INLINE Vector value(Vector level, const Activated& input) {
    if constexpr (kCurve == Curve::clamp) return clamp(level, input.low, input.high);
    if constexpr (kCurve == Curve::silu)
      return hn::Div(level, hn::Add(hn::Set(kFloats, 1), exponential(level, -1)));
    return hn::Mul(level, share(level));
  }

  static HWY_INLINE Vector times_slope(Vector gradient, Vector level, const Activated& input) {
    if constexpr (kCurve == Curve::clamp) return gated(gradient, level, input);
    const Vector part = share(level);
    Vector growth = hn::Zero(kFloats);  // Of the share.
    if constexpr (kCurve == Curve::silu) growth = hn::NegMulAdd(part, part, part);
    if constexpr (kCurve == Curve::hard_swish)
      growth = hn::IfThenElseZero(hn::Lt(hn::Abs(level), hn::Set(kFloats, 3)),
                                  hn::Set(kFloats, 1.0F / 6));
    return hn::Mul(gradient, hn::MulAdd(level, growth, part));
  }
};

// Calls `work` with a Bend, so that the choice lies outside its loops.
template <class Work>
HWY_INLINE void with_bend(Curve curve, const Work& work) {
  if (curve == Curve::clamp) work(Bend<Curve::clamp>());
  if (curve == Curve::leaky) work(Bend<Curve::leaky>());
  if (curve == Curve::hard_swish) work(Bend<Curve::hard_swish>());
  if (curve == Curve::silu) work(Bend<Curve::silu>());
}

HWY_INLINE Vector clamped(const Activated& input, Vector raw, Index channel) {
  return clamp(normalize(input, raw, channel), input.low, input.high);
}

// Rows of a buffer. Where they are wider than the channels, writers zero the last vector's rest.
template <class T>
struct Rows {
  T* data;
  Index stride;
};

// Inputs are taken by value below, so that the compiler knows that stores cannot change them.
template <class T, class Out>
void stage_activated(const Activated input, Index first, Index count, Rows<Out> out) {
  const Index channels = input.raw.channels;
  const Index image_pixels = input.raw.height * input.raw.width;
  with_bend(input.curve, [&](auto bend) BOXWRIGHT_INLINE_LAMBDA {
    const T* raw = pixel_at<T>(input.raw, first);
    for (Index pixel = first; pixel < first + count;
         ++pixel, raw += channels, out.data += out.stride) {
      const float* gates =
          input.gates == nullptr ? nullptr : input.gates + pixel / image_pixels * channels;
      for (Index c = 0; c < channels; c += kLanes) {
        Vector value = bend.value(normalize(input, load(raw + c, channels - c), c), input);
        if (gates != nullptr) value = hn::Mul(value, load(gates + c, channels - c));
        store(value, out.data + c, out.stride - c);
      }
    }
  });
}

template <class T, class Out>
HWY_INLINE void stage_gradient(const RawGradient gradient, Index first, Index count,
                               Rows<Out> out) {
  const Index channels = gradient.raw.channels;
  const T* raw = pixel_at<T>(gradient.raw, first);
  const T* gated = pixel_at<T>(gradient.gated, first);
  for (Index pixel = 0; pixel < count; ++pixel) {
    for (Index c = 0; c < channels; c += kLanes) {
      const Vector correction = hn::MulAdd(load(raw + c, channels - c), load(gradient.per_raw + c),
                                           load(gradient.constant + c));
      store(hn::MulAdd(load(gated + c, channels - c), load(gradient.per_gradient + c), correction),
            out.data + c, out.stride - c);
    }
    raw += channels;
    gated += channels;
    out.data += out.stride;
  }
}

struct Summands {
  Vector value;
  Vector raw;
};

// One vector of channels' part in the totals, while it is in registers.
struct VectorTotals {
  Vector plain;
  Vector times_raw;

  // Written out, since GCC compiles an implicit constructor for no instruction set.
  HWY_INLINE VectorTotals() : plain(hn::Zero(kFloats)), times_raw(hn::Zero(kFloats)) {}

  HWY_INLINE void add(Summands terms) {
    plain = hn::Add(plain, terms.value);
    times_raw = hn::MulAdd(terms.value, terms.raw, times_raw);
  }

  HWY_INLINE void add_to(RecentTotals totals, Index channel) const {
    store(hn::Add(load(totals.plain + channel), plain), totals.plain + channel);
    store(hn::Add(load(totals.times_raw + channel), times_raw), totals.times_raw + channel);
  }
};

constexpr Index kStrip = 16;

// Adds `summands(offset, channel, count)` over a run of pixels to the totals. It goes down a few
// pixels at a time: enough to keep the sums in registers, few enough to walk memory nearly in
// order.
template <class Source>
HWY_INLINE void add_to_totals(Index first, Index count, Index channels, PartialTotals& totals,
                              const Source& summands) {
  const RecentTotals recent = totals.recent();
  for (Index top = first; top < first + count; top += kStrip) {
    const Index bottom = std::min(top + kStrip, first + count);
    for (Index c = 0; c < channels; c += kLanes) {
      VectorTotals sums;
      for (Index offset = top * channels + c; offset < bottom * channels; offset += channels) {
        sums.add(summands(offset, c, channels - c));
      }
      sums.add_to(recent, c);
    }
    totals.count_pixels(bottom - top);
  }
}

// Reads the stored values back, so that the statistics are those of what later passes will see.
template <class T>
HWY_INLINE void add_row_moments(const FeatureMap& map, Index first, Index count,
                                PartialTotals& totals) {
  const T* raw = pixel_at<T>(map, 0);
  add_to_totals(first, count, map.channels, totals,
                [raw](Index offset, Index /*channel*/, Index lanes) BOXWRIGHT_INLINE_LAMBDA {
                  const Vector value = load(raw + offset, lanes);
                  return Summands{value, value};
                });
}

// `out` may be `gradient`, or null.
template <class T>
void gate_rows(const T* gradient, const Activated gate, const T* raw, T* out, Index first,
               Index count, PartialTotals& totals) {
  const T* gate_values = pixel_at<T>(gate.raw, 0);
  with_bend(gate.curve, [&](auto bend) BOXWRIGHT_INLINE_LAMBDA {
    add_to_totals(
        first, count, gate.raw.channels, totals,
        [=](Index offset, Index channel, Index lanes) BOXWRIGHT_INLINE_LAMBDA {
          const Vector level = normalize(gate, load(gate_values + offset, lanes), channel);
          const Summands terms{bend.times_slope(load(gradient + offset, lanes), level, gate),
                               load(raw + offset, lanes)};
          if (out != nullptr) store(terms.value, out + offset, lanes);
          return terms;
        });
  });
}

// The sum over all tasks' buffers of the vector at an offset.
HWY_INLINE Vector sum_over_tasks(const std::vector<Scratch<float>>& buffers, Index offset) {
  Vector sum = hn::Zero(kFloats);
  for (const Scratch<float>& buffer : buffers) sum = hn::Add(sum, load(buffer.data() + offset));
  return sum;
}

}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
