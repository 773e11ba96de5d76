#include "metrics/classification.h"

namespace boxwright {
namespace {

struct Tally {
  size_t images = 0;
  size_t first = 0;
  size_t among_five = 0;

  void add(size_t rank) {
    ++images;
    first += rank < 1 ? 1 : 0;
    among_five += rank < 5 ? 1 : 0;
  }

  Figure figure(const char* name, size_t right) const {
    if (images == 0) return {name, std::nullopt, "no images"};
    return {name, static_cast<double>(right) / static_cast<double>(images), ""};
  }

  std::vector<Figure> figures() const {
    return {figure("top1", first), figure("top5", among_five)};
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
  for (size_t i = 0; i < truth.size(); ++i) {
    const size_t rank = rank_of(truth[i].label, predictions[i].probabilities);
    all.add(rank);
    by_class[truth[i].label].add(rank);
  }
  Evaluation evaluation{{all.figures(), {}}};
  for (size_t label = 0; label < classes.size(); ++label) {
    evaluation.per_class.push_back(
        {classes[label].name, by_class[label].images, by_class[label].figures()});
  }
  return evaluation;
}

}  // namespace boxwright
