#include "ops/nms.h"

#include <ATen/Parallel.h>

#include "ops/cpu/of_image.h"

namespace boxwright::ops::cpu {
namespace {

struct Candidate {
  float score;
  int64_t entry;
  size_t rivals_met = 0;  // Its score already allows for so many of its class that were kept.

  bool operator<(const Candidate& other) const {
    return score != other.score ? score < other.score : entry > other.entry;
  }
};

float score_beside(std::span<const Corners> rivals, const Corners& box, float score,
                   const Suppression& rule) {
  for (const Corners& rival : rivals) {
    const float overlap = iou(box, rival);
    if (rule.softness > 0) {
      score *= std::exp(overlap * overlap / static_cast<float>(-rule.softness));
    } else if (overlap > static_cast<float>(rule.max_iou)) {
      return 0;
    }
  }
  return score;
}

// Takes candidates off a heap until the result is full, so most are never sorted.
void suppress(std::span<const Corners> boxes, std::span<const float> scores, int64_t classes,
              const Suppression& rule, const Kept& kept, int64_t image) {
  const int64_t scores_per_box = std::ssize(scores) / std::ssize(boxes);
  std::vector<Candidate> heap;
  for (int64_t entry = 0; entry < std::ssize(scores); ++entry) {
    if (scores[entry] > static_cast<float>(rule.min_score)) heap.push_back({scores[entry], entry});
  }
  if (const int64_t most = std::max(kSoftCandidates, rule.limit);
      rule.softness > 0 && std::ssize(heap) > most) {
    std::nth_element(heap.rbegin(), heap.rend() - most, heap.rend());
    heap.resize(most);
  }
  std::ranges::make_heap(heap, std::less());

  std::vector<std::vector<Corners>> kept_by_class(classes);
  int64_t& count = of_image<int64_t>(kept.objects.counts, image)[0];
  while (!heap.empty() && count < rule.limit) {
    std::ranges::pop_heap(heap, std::less());
    const auto [score, entry, rivals_met] = heap.back();
    heap.pop_back();
    const Corners& box = boxes[entry / scores_per_box];
    std::vector<Corners>& rivals = kept_by_class[entry % classes];
    if (rule.class_limit > 0 && std::ssize(rivals) == rule.class_limit) continue;
    const float lowered = score_beside(std::span(rivals).subspan(rivals_met), box, score, rule);
    if (lowered <= static_cast<float>(rule.min_score)) continue;
    if (lowered < score) {
      heap.push_back({lowered, entry, rivals.size()});
      std::ranges::push_heap(heap, std::less());
      continue;
    }
    rivals.push_back(box);
    of_image<Corners>(kept.objects.boxes, image)[count] = box;
    of_image<int64_t>(kept.objects.labels, image)[count] = entry % classes;
    of_image<int64_t>(kept.rows, image)[count] = entry / classes;
    of_image<float>(kept.scores, image)[count++] = score;
  }
}

}  // namespace

Kept nms(const at::Tensor& boxes, const at::Tensor& scores, const Suppression& rule) {
  const int64_t batch = boxes.size(0);
  const at::Tensor dense_boxes = boxes.to(at::kFloat).contiguous();
  const at::Tensor dense_scores = scores.to(at::kFloat).contiguous();
  Kept kept = Kept::none(batch, rule.limit, at::kCPU);
  at::parallel_for(0, batch, 1, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      suppress(of_image<Corners>(dense_boxes, image), of_image<float>(dense_scores, image),
               scores.size(2), rule, kept, image);
    }
  });
  return kept;
}

}  // namespace boxwright::ops::cpu
