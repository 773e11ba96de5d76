#include "metrics/matching.h"

#include "data/outline.h"

namespace boxwright {
namespace {

// As numpy's linspace gives them, to the last bit.
constexpr double iou_threshold(size_t index) {
  return index + 1 == kIouThresholds ? 0.95 : static_cast<double>(index) * ((0.95 - 0.5) / 9) + 0.5;
}

struct Candidate {
  size_t object;
  double overlap;
};

// The free object that overlaps most, and the later of two equals. One that counts beats any that
// does not.
const Candidate* best_match(std::span<const Candidate> candidates,
                            std::span<const Object* const> objects, std::span<const uint16_t> taken,
                            const AreaRange& range, size_t threshold) {
  const auto merit = [&](const Candidate& candidate) {
    return std::pair(counts_in(*objects[candidate.object], range), candidate.overlap);
  };
  const Candidate* best = nullptr;
  for (const Candidate& candidate : candidates) {
    const bool is_free =
        objects[candidate.object]->crowd || (taken[candidate.object] >> threshold) % 2 == 0;
    if (!is_free || candidate.overlap < iou_threshold(threshold)) continue;
    if (best == nullptr || merit(candidate) >= merit(*best)) best = &candidate;
  }
  return best;
}

double overlap(const Mask& detection, const Object& object) {
  const Mask& truth = object.outline->patches[0].mask;
  const double shared = detection.area_shared_with(truth);
  if (shared == 0) return 0;
  return shared / (object.crowd ? detection.area() : detection.area() + truth.area() - shared);
}

double area_of(const Detection& detection, Shape shape) {
  if (detection.area) return *detection.area;
  return shape == Shape::box ? detection.box.area() : detection.mask.area();
}

}  // namespace

double overlap(const Box& detection, const Object& object) {
  const Box shared = intersection(detection, object.box);
  if (shared.empty()) return 0;
  return shared.area() /
         (object.crowd ? detection.area() : detection.area() + object.box.area() - shared.area());
}

void judge(std::span<const Object* const> objects, std::span<const Detection* const> detections,
           Shape shape, std::vector<Verdict>& verdicts) {
  std::vector<uint16_t> taken(kAreaRanges.size() * objects.size());
  std::vector<Candidate> candidates;
  for (int rank = 0; const Detection* detection : detections) {
    candidates.clear();
    for (size_t i = 0; i < objects.size(); ++i) {
      const double value = shape == Shape::box ? overlap(detection->box, *objects[i])
                                               : overlap(detection->mask, *objects[i]);
      if (value >= iou_threshold(0)) candidates.push_back({i, value});
    }
    const double own_area = area_of(*detection, shape);
    Verdict& verdict = verdicts.emplace_back(Verdict{detection->score, rank++});
    for (size_t area = 0; area < kAreaRanges.size(); ++area) {
      const AreaRange& range = kAreaRanges[area];
      verdict.wrong[area] = range.holds(own_area) ? kEveryThreshold : 0;
      if (candidates.empty()) continue;
      const auto taken_here = std::span(taken).subspan(area * objects.size(), objects.size());
      for (size_t threshold = 0; threshold < kIouThresholds; ++threshold) {
        const Candidate* match = best_match(candidates, objects, taken_here, range, threshold);
        if (match == nullptr) continue;
        const unsigned bit = 1U << threshold;
        taken_here[match->object] |= bit;
        verdict.wrong[area] &= ~bit;
        if (counts_in(*objects[match->object], range)) verdict.right[area] |= bit;
      }
    }
  }
}

}  // namespace boxwright
