// A thread has one anchor of one image. The table of all overlaps is never stored.

#include <cstring>

#include "ops/cuda/kernels/launch.h"

namespace boxwright::ops::cuda {
namespace {

constexpr uint64_t kAnchorBits = 0xFFFFFFFF;

// Orders by overlap, and then puts the first anchor on top. Positive floats order as their bits do.
BOXWRIGHT_KERNEL uint64_t rank_of(float overlap, int64_t anchor) {
  uint32_t bits = 0;
  memcpy(&bits, &overlap, sizeof bits);
  return uint64_t{bits} << 32U | (kAnchorBits - anchor);
}

struct Anchor {
  BOXWRIGHT_KERNEL Anchor(const Matching& job, int64_t thread)
      : image(thread / job.anchor_count),
        index(thread % job.anchor_count),
        box(job.anchors[image * job.anchors_per_image + index]) {}

  // Visits the entry in `bests` of each object that it touches, with its own rank for that object.
  template <class Visit>
  BOXWRIGHT_KERNEL void meet_objects(const Matching& job, const Visit& visit) {
    for (int64_t row = 0; row < job.counts[image]; ++row) {
      const float overlap = iou(job.objects[image * job.object_rows + row], box);
      if (overlap > 0) visit(job.bests[image * job.object_rows + row], rank_of(overlap, index));
      if (overlap > most) {
        most = overlap;
        object = row;
      }
    }
  }

  BOXWRIGHT_KERNEL bool is_in_ignored_region(const Matching& job) const {
    const float x = (box.left + box.right) / 2;
    const float y = (box.top + box.bottom) / 2;
    for (int64_t row = 0; row < job.ignored_rows; ++row) {
      const Corners region = job.ignored[image * job.ignored_rows + row];
      if (x > region.left && x < region.right && y > region.top && y < region.bottom) return true;
    }
    return false;
  }

  int64_t image;
  int64_t index;
  Corners box;
  float most = 0;
  int64_t object = 0;
};

struct ByOverlap {
  BOXWRIGHT_KERNEL static void run(const Matching& job, int64_t thread) {
    Anchor anchor(job, thread);
    anchor.meet_objects(job, [](uint64_t& best, uint64_t rank) { raise_atomically(&best, rank); });
    if (anchor.most >= job.positive && anchor.most > 0) {
      job.matches[thread] = anchor.object;
    } else {
      const bool is_unsure = anchor.most >= job.negative || anchor.is_in_ignored_region(job);
      job.matches[thread] = is_unsure ? job.ignored_mark : job.background_mark;
    }
  }
};

// A thread has a whole image, and goes backwards so that the first of two rivals wins.
struct Take {
  BOXWRIGHT_KERNEL static void run(const Matching& job, int64_t image) {
    for (int64_t row = job.counts[image]; row-- > 0;) {
      const uint64_t best = job.bests[image * job.object_rows + row];
      if (best != 0) job.matches[image * job.anchor_count + (~best & kAnchorBits)] = row;
    }
  }
};

struct Keep {
  BOXWRIGHT_KERNEL static void run(const Matching& job, int64_t thread) {
    Anchor anchor(job, thread);
    bool is_a_best = false;
    anchor.meet_objects(job, [&](const uint64_t& best, uint64_t rank) {
      is_a_best = is_a_best || best >> 32U == rank >> 32U;
    });
    if (is_a_best) job.matches[thread] = anchor.object;
  }
};

}  // namespace

void match_by_overlap(Queue queue, const Matching& matching) {
  launch<ByOverlap>(queue, matching.images * matching.anchor_count, matching);
}

void let_objects_take_their_best(Queue queue, const Matching& matching) {
  launch<Take>(queue, matching.images, matching);
}

void let_best_anchors_keep_their_own(Queue queue, const Matching& matching) {
  launch<Keep>(queue, matching.images * matching.anchor_count, matching);
}

}  // namespace boxwright::ops::cuda
