#include "metrics/voc.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "metrics/matching.h"

namespace boxwright {
namespace {

struct Tally {
  size_t objects = 0;
  std::vector<std::pair<double, bool>> outcomes;  // A detection's score, and whether it is right.
};

// Unlike in COCO, a detection has only the object that it overlaps most, even if that is taken.
void judge_image(const Image& image, std::vector<Detection> detections,
                 std::vector<Tally>& tallies) {
  const auto counts = [](const Object& object) { return !object.difficult && !object.crowd; };
  for (const Object& object : image.objects)
    tallies[object.label].objects += counts(object) ? 1 : 0;
  std::ranges::stable_sort(detections, std::greater(), &Detection::score);
  std::vector<bool> is_taken(image.objects.size());
  for (const Detection& detection : detections) {
    const auto closeness = [&](const Object& object) {
      return object.label == detection.label ? overlap(detection.box, object) : 0;
    };
    const auto nearest = std::ranges::max_element(image.objects, {}, closeness);
    const bool is_near = nearest != image.objects.end() && closeness(*nearest) >= 0.5;
    if (is_near && !counts(*nearest)) continue;
    const bool is_right = is_near && !is_taken[nearest - image.objects.begin()];
    if (is_right) is_taken[nearest - image.objects.begin()] = true;
    tallies[detection.label].outcomes.emplace_back(detection.score, is_right);
  }
}

std::array<double, 2> average_precisions(Tally& tally) {
  std::ranges::stable_sort(tally.outcomes, std::greater(), &std::pair<double, bool>::first);
  std::vector<double> precision;  // The best at each number of objects found, or more.
  for (double counted = 0; const auto& [score, is_right] : tally.outcomes) {
    ++counted;
    if (is_right) precision.push_back(static_cast<double>(precision.size() + 1) / counted);
  }
  std::inclusive_scan(precision.rbegin(), precision.rend(), precision.rbegin(), std::ranges::max);
  double eleven = 0;
  for (size_t tenths = 0; tenths <= 10; ++tenths) {
    const size_t needed = std::max<size_t>((tenths * tally.objects + 9) / 10, 1);
    if (needed <= precision.size()) eleven += precision[needed - 1];
  }
  return {
      std::accumulate(precision.begin(), precision.end(), 0.0) / static_cast<double>(tally.objects),
      eleven / 11};
}

void add_figures(std::vector<Figure>& figures, const std::array<double, 2>& sums, size_t count) {
  for (size_t i = 0; const char* name : {"VOC", "VOC07"}) {
    figures.push_back(count > 0 ? Figure{name, sums[i++] / static_cast<double>(count)}
                                : Figure{name, std::nullopt, "no objects but difficult ones"});
  }
}

}  // namespace

void add_voc_figures(std::span<const Image> truth, std::span<const Prediction> predictions,
                     Evaluation& evaluation) {
  std::vector<Tally> tallies(evaluation.per_class.size());
  for (size_t i = 0; i < truth.size(); ++i)
    judge_image(truth[i], predictions[i].detections, tallies);
  std::array<double, 2> sums{};
  size_t classes = 0;
  for (size_t label = 0; Tally& tally : tallies) {
    const size_t count = tally.objects > 0 ? 1 : 0;
    const auto values = count > 0 ? average_precisions(tally) : std::array<double, 2>();
    add_figures(evaluation.per_class[label++].figures, values, count);
    sums = {sums[0] + values[0], sums[1] + values[1]};
    classes += count;
  }
  add_figures(evaluation.figures, sums, classes);
}

}  // namespace boxwright
