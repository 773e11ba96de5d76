#pragma once

// COCO's matching of detections to objects, for one class in one image.

#include <array>
#include <span>

#include "data/dataset.h"

namespace boxwright {

constexpr size_t kIouThresholds = 10;  // 0.50, 0.55, ..., 0.95
constexpr uint16_t kEveryThreshold = (1U << kIouThresholds) - 1;

struct AreaRange {
  double low;
  double high;

  bool holds(double area) const { return area >= low && area <= high; }
};

// All, small, medium and large.
constexpr std::array<AreaRange, 4> kAreaRanges{
    {{0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}}};

inline bool counts_in(const Object& object, const AreaRange& range) {
  return !object.crowd && range.holds(object.area);
}

// A detection's fate in each range of areas, with a bit for each threshold. One that is neither
// right nor wrong is ignored.
struct Verdict {
  double score = 0;
  int rank = 0;  // Among those of its class in its image.
  std::array<uint16_t, kAreaRanges.size()> right{};
  std::array<uint16_t, kAreaRanges.size()> wrong{};
};

// Their IoU. Any part of a crowd is a fair match, so a crowd's own area does not count against it.
double overlap(const Box& detection, const Object& object);

// What is compared. For masks, each object's outline must be one whole patch.
enum class Shape : uint8_t { box, mask };

// Appends a verdict for each of the detections, which come best first.
void judge(std::span<const Object* const> objects, std::span<const Detection* const> detections,
           Shape shape, std::vector<Verdict>& verdicts);

}  // namespace boxwright
