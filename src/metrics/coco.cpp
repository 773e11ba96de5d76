#include "metrics/coco.h"

#include <algorithm>
#include <numeric>

#include <cmath>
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

  void add(size_t image, const Item& item) {
    images.push_back(image);
    items.push_back(&item);
  }

  std::span<const Item*> of(size_t image) {
    const auto run = std::ranges::equal_range(images, image);
    return std::span(items).subspan(run.begin() - images.begin(), run.size());
  }
};

struct ClassResult {
  ByImage<Object> objects;
  ByImage<Detection> detections;
  std::vector<Verdict> verdicts;  // Best first.
  std::array<size_t, kAreaRanges.size()> object_counts{};
  std::array<std::optional<double>, kDefinitions.size()> values;
};

constexpr int kLevels = 101;

// For each level of recall, the best precision at that recall or above.
std::vector<double> precision_curve(std::span<const Verdict> verdicts, size_t objects, size_t area,
                                    unsigned bit) {
  std::vector<double> precision;  // After each right detection.
  double counted = 0;
  for (const Verdict& verdict : verdicts) {
    if ((verdict.wrong[area] & bit) != 0) ++counted;
    if ((verdict.right[area] & bit) != 0) {
      precision.push_back(static_cast<double>(precision.size() + 1) / ++counted);
    }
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

double average_precision(std::span<const Verdict> verdicts, size_t objects, size_t area,
                         unsigned bit) {
  const std::vector<double> curve = precision_curve(verdicts, objects, area, bit);
  return std::accumulate(curve.begin(), curve.end(), 0.0) / kLevels;
}

std::optional<double> measure(const ClassResult& result, const Definition& figure, int limit) {
  const size_t objects = result.object_counts[figure.area];
  if (objects == 0) return std::nullopt;
  const size_t first = figure.threshold.value_or(0);
  const size_t count = figure.threshold ? 1 : kIouThresholds;
  double sum = 0;
  for (size_t threshold = first; threshold < first + count; ++threshold) {
    const unsigned bit = 1U << threshold;
    const auto is_found = [&](const Verdict& verdict) {
      return verdict.rank < figure.limit.value_or(limit) && (verdict.right[figure.area] & bit) != 0;
    };
    sum += figure.measure == Measure::precision
               ? average_precision(result.verdicts, objects, figure.area, bit)
               : static_cast<double>(std::ranges::count_if(result.verdicts, is_found)) /
                     static_cast<double>(objects);
  }
  return sum / static_cast<double>(count);
}

void evaluate_class(ClassResult& result, Shape shape, int limit) {
  for (size_t next = 0; next < result.detections.images.size();) {
    const size_t image = result.detections.images[next];
    const std::span<const Detection*> detections = result.detections.of(image);
    next += detections.size();
    std::ranges::stable_sort(detections, std::greater(), &Detection::score);
    judge(result.objects.of(image), detections.first(std::min<size_t>(limit, detections.size())),
          shape, result.verdicts);
  }
  std::ranges::stable_sort(result.verdicts, std::greater(), &Verdict::score);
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

// A threshold lies halfway between the last score that it keeps and the first that it drops.
void add_operating_points(std::span<const ClassResult> results, Evaluation& evaluation) {
  std::vector<std::pair<double, bool>> outcomes;
  size_t objects = 0;
  for (const ClassResult& result : results) {
    objects += result.object_counts[0];
    for (const Verdict& verdict : result.verdicts) {
      const bool is_right = verdict.right[0] % 2 == 1;
      if (is_right || verdict.wrong[0] % 2 == 1) outcomes.emplace_back(verdict.score, is_right);
    }
  }
  std::ranges::sort(outcomes, std::greater());

  double right = 0;
  for (size_t kept = 1; kept <= outcomes.size(); ++kept) {
    const auto [score, is_right] = outcomes[kept - 1];
    const double next_score = kept < outcomes.size() ? outcomes[kept].first : 0;
    right += is_right ? 1 : 0;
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
      row.precisions =
          precision_curve(results[label].verdicts, row.examples, /*area=*/0, /*bit=*/1);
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
