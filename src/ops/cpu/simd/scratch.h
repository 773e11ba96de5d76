#pragma once

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <vector>

#include "ops/cpu/simd/kernels.h"

namespace boxwright::ops::simd {

// Aligned working memory.
template <class T>
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(Index size) : data_(hwy::AllocateAligned<T>(std::max<Index>(size, 1))) {
    if (!data_) throw std::bad_alloc();
  }

  static Scratch zeros(Index size) {
    Scratch scratch(size);
    std::fill_n(scratch.data(), size, T{});
    return scratch;
  }

  T* data() const { return data_.get(); }

 private:
  hwy::AlignedFreeUniquePtr<T[]> data_;
};

struct RecentTotals {
  float* plain = nullptr;
  float* times_raw = nullptr;
};

// One task's share of ChannelTotals. Vector code adds to floats, which move into doubles often
// enough that a variance keeps its digits beside a large mean.
class PartialTotals {
 public:
  explicit PartialTotals(Index channels)
      : stride_(padded(channels)),
        recent_(Scratch<float>::zeros(2 * stride_)),
        settled_(2 * stride_) {}

  RecentTotals recent() const { return {recent_.data(), recent_.data() + stride_}; }

  void count_pixels(Index pixels) {
    constexpr Index kPixelsInFloats = 512;
    recent_pixels_ += pixels;
    if (recent_pixels_ >= kPixelsInFloats) settle();
  }

  void add_to(const ChannelTotals& totals) {
    settle();
    for (Index c = 0; c < stride_; ++c) {
      totals.plain[c] += settled_[c];
      totals.times_raw[c] += settled_[stride_ + c];
    }
  }

 private:
  void settle() {
    for (Index i = 0; i < 2 * stride_; ++i) settled_[i] += recent_.data()[i];
    std::fill_n(recent_.data(), 2 * stride_, 0.0F);
    recent_pixels_ = 0;
  }

  Index stride_;
  Index recent_pixels_ = 0;
  Scratch<float> recent_;
  std::vector<double> settled_;
};

// run_tasks, with `work(task, begin, end, partial)` given null if the totals are not wanted.
template <class Work>
void run_tasks_with_totals(Index count, Index channels, const ChannelTotals& totals,
                           const Work& work) {
  std::vector<PartialTotals> partials;
  if (totals.plain != nullptr) {
    for (Index task = 0; task < task_count(count); ++task) partials.emplace_back(channels);
  }
  run_tasks(count, [&](Index task, Index begin, Index end) {
    work(task, begin, end, partials.empty() ? nullptr : &partials[task]);
  });
  for (PartialTotals& partial : partials) partial.add_to(totals);
}

// Rows that lie a large power of two apart compete for the same cache sets.
constexpr Index spread_stride(Index floats) {
  return padded(floats) % (4 * kChannelPadding) == 0 ? padded(floats) + kChannelPadding
                                                     : padded(floats);
}

}  // namespace boxwright::ops::simd
