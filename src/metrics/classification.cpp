#include "metrics/classification.h"

#include <algorithm>

namespace boxwright {
namespace {

Figure ratio(const char* name, size_t right, size_t all, const char* if_none = "no images") {
  if (all == 0) return {name, std::nullopt, if_none};
  return {name, static_cast<double>(right) / static_cast<double>(all), ""};
}

struct Tally {
  size_t images = 0;
  size_t first = 0;
  size_t among_five = 0;

  void add(size_t rank) {
    ++images;
    first += rank < 1 ? 1 : 0;
    among_five += rank < 5 ? 1 : 0;
  }

  std::vector<Figure> figures() const {
    return {ratio("top1", first, images), ratio("top5", among_five, images)};
  }
};

size_t rank_of(size_t label, std::span<const float> probabilities) {
  size_t rank = 0;
  for (size_t other = 0; other < probabilities.size(); ++other) {
    // Written so that a NaN never counts as a right answer.
    const bool is_beaten = other < label ? probabilities[other] < probabilities[label]
                                         : probabilities[other] <= probabilities[label];
    rank += is_beaten ? 0 : 1;
  }
  return rank;
}

}  // namespace

Evaluation evaluate_labels(std::span<const Image> truth, std::span<const Prediction> predictions,
                           std::span<const Class> classes) {
  Tally all;
  std::vector<Tally> by_class(classes.size());
  std::vector<size_t> answers(classes.size());
  for (size_t i = 0; i < truth.size(); ++i) {
    const std::vector<float>& probabilities = predictions[i].probabilities;
    ++answers[std::ranges::max_element(probabilities) - probabilities.begin()];
    const size_t rank = rank_of(truth[i].label, probabilities);
    all.add(rank);
    by_class[truth[i].label].add(rank);
  }
  Evaluation evaluation{{all.figures(), {}}};
  for (size_t label = 0; label < classes.size(); ++label) {
    const Tally& own = by_class[label];
    std::vector<Figure> figures = own.figures();
    figures.push_back(ratio("precision", own.first, answers[label], "never the answer"));
    figures.push_back(ratio("recall", own.first, own.images));
    evaluation.per_class.push_back({classes[label].name, own.images, std::move(figures)});
  }
  return evaluation;
}

}  // namespace boxwright
