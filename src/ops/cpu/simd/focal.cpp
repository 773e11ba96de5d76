#include "ops/cpu/simd/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/focal.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {
namespace {

// log(1 + x) for x from 0 to 1, as 2 atanh(x / (2 + x)).
HWY_INLINE Vector log_one_plus(Vector x) {
  const Vector ratio = hn::Div(x, hn::Add(x, hn::Set(kFloats, 2)));
  const Vector square = hn::Mul(ratio, ratio);
  Vector sum = hn::Set(kFloats, 2.0F / 13);
  BOXWRIGHT_UNROLL for (const float odd : {11.0F, 9.0F, 7.0F, 5.0F, 3.0F, 1.0F}) {
    sum = hn::MulAdd(sum, square, hn::Set(kFloats, 2 / odd));
  }
  return hn::Mul(sum, ratio);
}

// The loss of one vector of logits, or its slope. `wrong` is the logit of being wrong: that of the
// label's column is negated.
template <bool kSlope>
HWY_INLINE Vector focal(const FocalRows& rule, Vector logits, hn::Mask<Floats> is_on) {
  const Vector zero = hn::Zero(kFloats);
  const Vector gamma = hn::Set(kFloats, rule.gamma);
  const Vector spread = hn::Set(kFloats, rule.smoothing / 2);
  const Vector wrong = hn::IfThenElse(is_on, hn::Neg(logits), logits);
  const Vector small = exponential(hn::Neg(hn::Abs(wrong)));
  const Vector bend = log_one_plus(small);
  const Vector entropy = hn::NegMulAdd(spread, wrong, hn::Add(hn::Max(zero, wrong), bend));
  const Vector focus = exponential(hn::Mul(gamma, hn::Sub(hn::Min(zero, wrong), bend)));
  const Vector weight = hn::Mul(
      focus, hn::IfThenElse(is_on, hn::Set(kFloats, kSlope ? -rule.on_weight : rule.on_weight),
                            hn::Set(kFloats, rule.off_weight)));
  if constexpr (!kSlope) return hn::Mul(weight, entropy);
  const Vector one = hn::Set(kFloats, 1);
  const Vector error =
      hn::Div(hn::IfThenElse(hn::Gt(wrong, zero), one, small), hn::Add(one, small));
  return hn::Mul(weight,
                 hn::MulAdd(hn::Mul(gamma, hn::Sub(one, error)), entropy, hn::Sub(error, spread)));
}

// Calls `use(offset, lanes, values)` along a row.
template <bool kSlope, class Use>
HWY_INLINE void walk_row(const FocalRows& rule, Index row, const Use& use) {
  for (Index c = 0; c < rule.classes; c += kLanes) {
    const Index offset = row * rule.classes + c;
    const Index lanes = rule.classes - c;
    const auto is_on =
        hn::Eq(hn::Iota(kFloats, 0), hn::Set(kFloats, static_cast<float>(rule.labels[row] - c)));
    use(offset, lanes, focal<kSlope>(rule, load<1>(rule.logits + offset, lanes), is_on));
  }
}

void run_focal_forward(const FocalRows& rows, float* row_losses) {
  run_tasks(rows.rows, [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    const FocalRows rule = rows;
    for (Index row = begin; row < end; ++row) {
      Vector sum = hn::Zero(kFloats);
      walk_row<false>(
          rule, row, [&](Index /*offset*/, Index lanes, Vector losses) BOXWRIGHT_INLINE_LAMBDA {
            sum = hn::MaskedAddOr(sum, hn::FirstN(kFloats, std::min(lanes, kLanes)), sum, losses);
          });
      row_losses[row] = hn::ReduceSum(kFloats, sum);
    }
  });
}

void run_focal_backward(const FocalRows& rows, const float* row_gradients, float* logit_gradients) {
  run_tasks(rows.rows, [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    const FocalRows rule = rows;
    for (Index row = begin; row < end; ++row) {
      const Vector of_row = hn::Set(kFloats, row_gradients[row]);
      walk_row<true>(rule, row,
                     [&](Index offset, Index lanes, Vector slopes) BOXWRIGHT_INLINE_LAMBDA {
                       store<1>(hn::Mul(slopes, of_row), logit_gradients + offset, lanes);
                     });
    }
  });
}

}  // namespace
}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boxwright::ops::simd {

HWY_EXPORT(run_focal_forward);
HWY_EXPORT(run_focal_backward);

void focal_forward(const FocalRows& rows, float* row_losses) {
  HWY_DYNAMIC_DISPATCH(run_focal_forward)(rows, row_losses);
}

void focal_backward(const FocalRows& rows, const float* row_gradients, float* logit_gradients) {
  HWY_DYNAMIC_DISPATCH(run_focal_backward)(rows, row_gradients, logit_gradients);
}

}  // namespace boxwright::ops::simd
#endif
