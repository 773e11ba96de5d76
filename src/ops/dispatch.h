#pragma once

namespace boxwright::ops {

// While one lives, operations on this thread run their plain references, not the tuned kernels.
class ReferenceScope {
 public:
  ReferenceScope();
  ~ReferenceScope();
  ReferenceScope(const ReferenceScope&) = delete;
  ReferenceScope& operator=(const ReferenceScope&) = delete;

 private:
  bool was_active_;
};

// While one lives, normalisation on this thread moves its statistics by at least this share.
class LeastMomentumScope {
 public:
  explicit LeastMomentumScope(double momentum);
  ~LeastMomentumScope();
  LeastMomentumScope(const LeastMomentumScope&) = delete;
  LeastMomentumScope& operator=(const LeastMomentumScope&) = delete;

 private:
  double earlier_;
};

// Whether this processor multiplies bf16 itself. Where it does not, fp32 is faster.
bool has_fast_bf16();

}  // namespace boxwright::ops
