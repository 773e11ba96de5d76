// A block has one image, and takes its candidates a blockful at a time until the result is full.
// All overlaps are worked out in parallel; only the choices are made in turn, on bits.

#include "ops/cuda/kernels/launch.h"

namespace boxwright::ops::cuda {
namespace {

constexpr int kWordBits = 64;
constexpr int kWords = kBlockThreads / kWordBits;

constexpr uint64_t bit_of(int thread) { return uint64_t{1} << (thread % kWordBits); }

struct Suppress {
  struct Shared {
    Corners boxes[kBlockThreads];
    int64_t labels[kBlockThreads];
    bool is_alive[kBlockThreads];
    uint64_t rivals[kBlockThreads][kWords];  // The better candidates that would suppress each.
    int16_t slots[kBlockThreads];            // Among those of the block that are kept, or -1.
    int64_t kept_before;
    int64_t kept;
  };

  BOXWRIGHT_KERNEL static void run(const Suppressing& job, int64_t image, Shared& shared) {
    all_threads([&](int thread) {
      if (thread == 0) shared.kept = 0;
    });
    const int64_t end = (image + 1) * job.entries;
    for (int64_t first = image * job.entries;
         first < end && shared.kept < job.limit && !(job.sorted_scores[first] <= job.min_score);
         first += kBlockThreads) {
      all_threads([&](int thread) {
        shared.is_alive[thread] =
            first + thread < end && load(job, image, first + thread, thread, shared);
      });
      all_threads([&](int thread) { find_rivals(job, thread, shared); });
      all_threads([&](int thread) {
        if (thread == 0) choose(job, image, shared);
      });
      all_threads([&](int thread) { write(job, image, first + thread, thread, shared); });
    }
  }

  // Returns whether it scores enough, and has no rival among those kept so far.
  BOXWRIGHT_KERNEL static bool load(const Suppressing& job, int64_t image, int64_t at, int thread,
                                    Shared& shared) {
    const Corners box = job.boxes[(image * job.entries + job.order[at]) / job.entries_per_box];
    const int64_t label = job.order[at] % job.classes;
    shared.boxes[thread] = box;
    shared.labels[thread] = label;
    for (int64_t row = image * job.limit; row < image * job.limit + shared.kept; ++row) {
      if (job.kept_labels[row] == label && iou(box, job.kept_boxes[row]) > job.max_iou)
        return false;
    }
    return job.sorted_scores[at] > job.min_score;
  }

  BOXWRIGHT_KERNEL static void find_rivals(const Suppressing& job, int thread, Shared& shared) {
    shared.slots[thread] = -1;
    if (!shared.is_alive[thread]) return;
    for (uint64_t& word : shared.rivals[thread]) word = 0;
    for (int other = 0; other < thread; ++other) {
      if (shared.is_alive[other] && shared.labels[other] == shared.labels[thread] &&
          iou(shared.boxes[thread], shared.boxes[other]) > job.max_iou)
        shared.rivals[thread][other / kWordBits] |= bit_of(other);
    }
  }

  BOXWRIGHT_KERNEL static void choose(const Suppressing& job, int64_t image, Shared& shared) {
    uint64_t chosen[kWords]{};
    shared.kept_before = shared.kept;
    for (int one = 0; one < kBlockThreads && shared.kept < job.limit; ++one) {
      bool stays = shared.is_alive[one];
      for (int word = 0; word < kWords; ++word)
        stays = stays && (shared.rivals[one][word] & chosen[word]) == 0;
      if (!stays) continue;
      if (job.class_limit > 0 &&
          job.class_counts[image * job.classes + shared.labels[one]]++ >= job.class_limit)
        continue;
      chosen[one / kWordBits] |= bit_of(one);
      shared.slots[one] = static_cast<int16_t>(shared.kept++ - shared.kept_before);
    }
    job.kept_counts[image] = shared.kept;
  }

  BOXWRIGHT_KERNEL static void write(const Suppressing& job, int64_t image, int64_t at, int thread,
                                     const Shared& shared) {
    if (shared.slots[thread] < 0) return;
    const int64_t row = image * job.limit + shared.kept_before + shared.slots[thread];
    job.kept_boxes[row] = shared.boxes[thread];
    job.kept_labels[row] = shared.labels[thread];
    job.kept_scores[row] = job.sorted_scores[at];
    job.kept_rows[row] = job.order[at] / job.classes;
  }
};

}  // namespace

void suppress(Queue queue, const Suppressing& job) {
  launch_blocks<Suppress>(queue, job.images, job);
}

}  // namespace boxwright::ops::cuda
