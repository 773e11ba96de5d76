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

// Writes each logit's slope, unless `slopes` is null, and returns the row's loss.
HWY_INLINE float focal_row(const FocalRows& rule, const float* logits, int64_t label,
                           float* slopes) {
  const Vector zero = hn::Zero(kFloats);
  const Vector one = hn::Set(kFloats, 1);
  const Vector spread = hn::Set(kFloats, rule.smoothing / 2);
  Vector sum = zero;
  for (Index c = 0; c < rule.classes; c += kLanes) {
    const Index lanes = std::min(rule.classes - c, kLanes);
    const auto is_on =
        hn::Eq(hn::Iota(kFloats, 0), hn::Set(kFloats, static_cast<float>(label - c)));
    const Vector sign = hn::IfThenElse(is_on, hn::Neg(one), one);
    const Vector wrong = hn::Mul(load<1>(logits + c, lanes), sign);  // The logit of being wrong.
    const Vector small = exponential(hn::Abs(wrong), -1);
    const Vector bend = log_one_plus(small);
    const Vector entropy = hn::NegMulAdd(spread, wrong, hn::Add(hn::Max(zero, wrong), bend));
    const Vector weight = hn::Mul(
        exponential(hn::Sub(hn::Min(zero, wrong), bend), rule.gamma),
        hn::IfThenElse(is_on, hn::Set(kFloats, rule.on_weight), hn::Set(kFloats, rule.off_weight)));
    sum = hn::MaskedAddOr(sum, hn::FirstN(kFloats, lanes), sum, hn::Mul(weight, entropy));
    if (slopes == nullptr) continue;
    const Vector error =
        hn::Div(hn::IfThenElse(hn::Gt(wrong, zero), one, small), hn::Add(one, small));
    const Vector of_focus = hn::Mul(hn::Set(kFloats, rule.gamma), hn::Sub(one, error));
    store<1>(hn::Mul(hn::Mul(weight, sign), hn::MulAdd(of_focus, entropy, hn::Sub(error, spread))),
             slopes + c, lanes);
  }
  return hn::ReduceSum(kFloats, sum);
}

void run_focal(const FocalRows& rows, float* row_losses, float* slopes) {
  run_tasks(rows.rows, [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    const FocalRows rule = rows;
    for (Index row = begin; row < end; ++row) {
      const Index first = row * rule.classes;
      row_losses[row] = focal_row(rule, rule.logits + first, rule.labels[row],
                                  slopes == nullptr ? nullptr : slopes + first);
    }
  });
}

}  // namespace
}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boxwright::ops::simd {

HWY_EXPORT(run_focal);

void focal_losses(const FocalRows& rows, float* row_losses, float* slopes) {
  HWY_DYNAMIC_DISPATCH(run_focal)(rows, row_losses, slopes);
}

}  // namespace boxwright::ops::simd
#endif
