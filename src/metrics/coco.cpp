#include "metrics/coco.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/parallel.h"
#include "data/outline.h"
#include "metrics/matching.h"

namespace boxwright {
namespace {

enum class Measure : uint8_t { precision, recall };

struct Definition {
  const char* name;
  Measure measure;
  size_t area = 0;
  std::optional<size_t> threshold;  // Otherwise the mean over all.
  std::optional<int> limit;
};

constexpr auto kDefinitions = std::to_array<Definition>({
    {"AP", Measure::precision},
    {"AP50", Measure::precision, 0, 0},
    {"AP75", Measure::precision, 0, 5},
    {"APs", Measure::precision, 1},
    {"APm", Measure::precision, 2},
    {"APl", Measure::precision, 3},
    {"AR1", Measure::recall, 0, {}, 1},
    {"AR10", Measure::recall, 0, {}, 10},
    {"AR100", Measure::recall, 0, {}, 100},
    {"ARs", Measure::recall, 1},
    {"ARm", Measure::recall, 2},
    {"ARl", Measure::recall, 3},
});
constexpr size_t kFiguresPerClass = 3;

constexpr std::array kReasons{"no objects", "no objects under 32 x 32 px",
                              "no objects from 32 x 32 to 96 x 96 px",
                              "no objects over 96 x 96 px"};

// Items of one class, in the order of their images.
template <class Item>
struct ByImage {
  std::vector<size_t> images;
  std::vector<const Item*> items;
  size_t next = 0;

  void add(size_t image, const Item& item) {
    images.push_back(image);
    items.push_back(&item);
  }

  // Those of an image, which must come after the last one that was taken.
  std::span<const Item*> take(size_t image) {
    while (next < images.size() && images[next] < image) ++next;
    const size_t first = next;
    while (next < images.size() && images[next] == image) ++next;
    return std::span(items).subspan(first, next - first);
  }
};

// A verdict in one range of areas. Most are wrong at every threshold, and those are only counted.
struct Outcome {
  size_t plain_wrongs_before = 0;
  int rank = 0;
  uint16_t right = 0;
  uint16_t wrong = 0;
};

struct ClassResult {
  ByImage<Object> objects;
  ByImage<Detection> detections;
  std::array<std::vector<Outcome>, kAreaRanges.size()> outcomes;  // Best first.
  std::vector<double> right_scores;                               // These two are at an IoU of 0.5.
  std::vector<double> wrong_scores;
  std::array<size_t, kAreaRanges.size()> object_counts{};
  std::array<std::optional<double>, kDefinitions.size()> values;
};

constexpr int kLevels = 101;

// For each level of recall, the best precision at that recall or above.
std::vector<double> precision_curve(std::span<const Outcome> outcomes, size_t objects,
                                    unsigned bit) {
  std::vector<double> precision;  // After each right detection.
  size_t counted = 0;
  for (const Outcome& outcome : outcomes) {
    if ((outcome.wrong & bit) != 0) ++counted;
    if ((outcome.right & bit) == 0) continue;
    precision.push_back(static_cast<double>(precision.size() + 1) /
                        static_cast<double>(++counted + outcome.plain_wrongs_before));
  }
  std::inclusive_scan(precision.rbegin(), precision.rend(), precision.rbegin(), std::ranges::max);
  std::vector<double> curve(kLevels);
  size_t found = 1;
  for (int level = 0; level < kLevels; ++level) {
    while (static_cast<double>(found) / static_cast<double>(objects) < level * 0.01) ++found;
    if (found <= precision.size()) curve[level] = precision[found - 1];
  }
  return curve;
}

double average_precision(std::span<const Outcome> outcomes, size_t objects, unsigned bit) {
  const std::vector<double> curve = precision_curve(outcomes, objects, bit);
  return std::accumulate(curve.begin(), curve.end(), 0.0) / kLevels;
}

std::optional<double> measure(const ClassResult& result, const Definition& figure, int limit) {
  const size_t objects = result.object_counts[figure.area];
  if (objects == 0) return std::nullopt;
  const std::vector<Outcome>& outcomes = result.outcomes[figure.area];
  const size_t first = figure.threshold.value_or(0);
  const size_t count = figure.threshold ? 1 : kIouThresholds;
  double sum = 0;
  for (size_t threshold = first; threshold < first + count; ++threshold) {
    const unsigned bit = 1U << threshold;
    const auto is_found = [&](const Outcome& outcome) {
      return outcome.rank < figure.limit.value_or(limit) && (outcome.right & bit) != 0;
    };
    sum += figure.measure == Measure::precision
               ? average_precision(outcomes, objects, bit)
               : static_cast<double>(std::ranges::count_if(outcomes, is_found)) /
                     static_cast<double>(objects);
  }
  return sum / static_cast<double>(count);
}

std::vector<Verdict> judge_each_image(ClassResult& result, Shape shape, int limit) {
  std::vector<Verdict> verdicts;
  ByImage<Detection>& all = result.detections;
  verdicts.reserve(all.items.size());
  while (all.next < all.images.size()) {
    const size_t image = all.images[all.next];
    const std::span<const Detection*> detections = all.take(image);
    if (!std::ranges::is_sorted(detections, std::greater(), &Detection::score))
      std::ranges::stable_sort(detections, std::greater(), &Detection::score);
    judge(result.objects.take(image), detections.first(std::min<size_t>(limit, detections.size())),
          shape, verdicts);
  }
  return verdicts;
}

// Each `lo` is a verdict's place: the best first, and the earlier of two equals.
std::vector<hwy::uint128_t> best_first(std::span<const Verdict> verdicts) {
  constexpr uint64_t kSign = uint64_t{1} << 63U;
  std::vector<hwy::uint128_t> keys(verdicts.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto bits = std::bit_cast<uint64_t>(verdicts[i].score + 0.0);  // So that -0 equals 0.
    keys[i] = {.lo = i, .hi = bits < kSign ? kSign - 1 - bits : bits};
  }
  hwy::VQSort(keys.data(), keys.size(), hwy::SortAscending());
  return keys;
}

void record_outcomes(std::span<const Verdict> verdicts, ClassResult& result) {
  std::array<size_t, kAreaRanges.size()> plain_wrongs{};
  for (const hwy::uint128_t& key : best_first(verdicts)) {
    const auto& [score, rank, right, wrong] = verdicts[key.lo];
    for (size_t area = 0; area < kAreaRanges.size(); ++area) {
      plain_wrongs[area] += wrong[area] == kEveryThreshold ? 1 : 0;
      if (right[area] != 0 || wrong[area] % kEveryThreshold != 0)
        result.outcomes[area].push_back({plain_wrongs[area], rank, right[area], wrong[area]});
    }
    if (right[0] % 2 == 1) result.right_scores.push_back(score);
    if (wrong[0] % 2 == 1) result.wrong_scores.push_back(score);
  }
}

void evaluate_class(ClassResult& result, Shape shape, int limit) {
  record_outcomes(judge_each_image(result, shape, limit), result);
  for (size_t area = 0; area < kAreaRanges.size(); ++area) {
    result.object_counts[area] = std::ranges::count_if(
        result.objects.items,
        [&](const Object* object) { return counts_in(*object, kAreaRanges[area]); });
  }
  for (size_t i = 0; i < kDefinitions.size(); ++i) {
    result.values[i] = measure(result, kDefinitions[i], limit);
  }
}

Figure mean_over(std::span<const ClassResult> results, size_t index) {
  double sum = 0;
  int defined = 0;
  for (const ClassResult& result : results) {
    sum += result.values[index].value_or(0);
    defined += result.values[index] ? 1 : 0;
  }
  const Definition& figure = kDefinitions[index];
  if (defined == 0) return {figure.name, std::nullopt, kReasons[figure.area]};
  return {figure.name, sum / defined, ""};
}

// Of all classes, with the best last.
std::vector<double> sorted_scores(std::span<const ClassResult> results,
                                  std::vector<double> ClassResult::* kind) {
  std::vector<double> all;
  for (const ClassResult& result : results)
    all.insert(all.end(), (result.*kind).begin(), (result.*kind).end());
  hwy::VQSort(all.data(), all.size(), hwy::SortAscending());
  return all;
}

// A threshold lies halfway between the last score that it keeps and the first that it drops.
void add_operating_points(std::span<const ClassResult> results, Evaluation& evaluation) {
  std::vector<double> rights = sorted_scores(results, &ClassResult::right_scores);
  std::vector<double> wrongs = sorted_scores(results, &ClassResult::wrong_scores);
  size_t objects = 0;
  for (const ClassResult& result : results) objects += result.object_counts[0];
  const auto better = [&]() -> std::vector<double>& {
    return wrongs.empty() || (!rights.empty() && rights.back() >= wrongs.back()) ? rights : wrongs;
  };
  double right = 0;
  for (size_t kept = 1; !better().empty(); ++kept) {
    std::vector<double>& scores = better();
    const double score = scores.back();
    scores.pop_back();
    right += &scores == &rights ? 1 : 0;
    const double next_score = better().empty() ? 0 : better().back();
    if (next_score >= score) continue;
    const OperatingPoint point{(score + next_score) / 2, right / static_cast<double>(kept),
                               right / static_cast<double>(std::max<size_t>(objects, 1))};
    if (point.f1() > evaluation.best_f1.value_or(OperatingPoint()).f1()) evaluation.best_f1 = point;
    if (std::floor(100 * score) != std::floor(100 * next_score))
      evaluation.operating_points.push_back(point);
  }
}

Evaluation evaluate(std::span<const Image> truth, std::span<const Prediction> predictions,
                    std::span<const Class> classes, Shape shape, int limit) {
  std::vector<ClassResult> results(classes.size());
  for (size_t image = 0; image < truth.size(); ++image) {
    for (const Object& object : truth[image].objects)
      results[object.label].objects.add(image, object);
    for (const Detection& detection : predictions[image].detections) {
      results[detection.label].detections.add(image, detection);
    }
  }
  parallel_for_each(results.size(),
                    [&](size_t label) { evaluate_class(results[label], shape, limit); });

  Evaluation evaluation;
  add_operating_points(results, evaluation);
  for (size_t i = 0; i < kDefinitions.size(); ++i)
    evaluation.figures.push_back(mean_over(results, i));
  for (size_t label = 0; label < classes.size(); ++label) {
    ClassFigures row{classes[label].name, results[label].object_counts[0], {}};
    for (size_t i = 0; i < kFiguresPerClass; ++i)
      row.figures.push_back(mean_over({&results[label], 1}, i));
    if (row.examples > 0)
      row.precisions = precision_curve(results[label].outcomes[0], row.examples, /*bit=*/1);
    evaluation.per_class.push_back(std::move(row));
  }
  return evaluation;
}

}  // namespace

Evaluation evaluate_boxes(std::span<const Image> truth, std::span<const Prediction> predictions,
                          std::span<const Class> classes, int limit) {
  return evaluate(truth, predictions, classes, Shape::box, limit);
}

Scores evaluate_masks(Images truth, std::span<const Prediction> predictions,
                      std::span<const Class> classes, int limit) {
  parallel_for_each(truth.size(), [&](size_t image) {
    for (Object& object : truth[image].objects) {
      object.crowd = object.crowd || !object.outline;
      const Size size = truth[image].size;
      object.outline = Outline::of_mask(object.outline ? object.outline->mask(size)
                                                       : Outline::of_box(object.box).mask(size));
    }
  });
  Evaluation all = evaluate(truth, predictions, classes, Shape::mask, limit);
  return {std::move(all.figures), std::move(all.per_class)};
}

}  // namespace boxwright
