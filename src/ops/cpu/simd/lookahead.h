#pragma once

#include <hwy/cache_control.h>

#include <array>

#include "ops/cpu/simd/kernels.h"

namespace boxwright::ops::simd {

constexpr Index kCacheLine = 64;

// Fetches the next tile's memory a few lines at a time during this tile's arithmetic. Otherwise
// the processor waits for memory and multiplies by turns.
class Lookahead {
 public:
  // A map without data is passed over.
  void add(const FeatureMap& map, Index first_pixel, Index pixels) {
    if (map.data == nullptr || pixels <= 0) return;
    const Index pixel_bytes = map.channels * (map.element == Element::f32 ? 4 : 2);
    Run& run = runs_.at(count_++);
    run.next = static_cast<const char*>(map.data) + first_pixel * pixel_bytes;
    run.end = run.next + pixels * pixel_bytes;
    bytes_ += pixels * pixel_bytes;
  }

  // How much work the fetching is spread over, in any unit.
  void spread_over(Index work) { work_ = work; }
  Index lines_for(Index work) const { return divide_up(bytes_ / kCacheLine * work, work_); }

  HWY_INLINE void fetch(Index lines) {
    if (current_ == count_) return;
    Run& run = runs_[current_];
    const char* const stop = run.next + std::min(lines * kCacheLine, run.end - run.next);
    for (const char* line = run.next; line < stop; line += kCacheLine) hwy::Prefetch(line);
    run.next = stop;
    if (stop == run.end) ++current_;
  }

 private:
  struct Run {
    const char* next = nullptr;
    const char* end = nullptr;
  };

  std::array<Run, 4> runs_;
  size_t count_ = 0;
  size_t current_ = 0;
  Index bytes_ = 0;
  Index work_ = 1;
};

}  // namespace boxwright::ops::simd
