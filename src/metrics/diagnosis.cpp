#include "metrics/diagnosis.h"

#include <algorithm>
#include <cmath>

#include "metrics/matching.h"

namespace boxwright {
namespace {

// Detections take objects of their own class first. Those left over then take any.
std::vector<Pairing> pair_boxes(const Image& image, std::vector<Detection> detections,
                                double threshold) {
  std::erase_if(detections, [&](const Detection& one) { return one.score < threshold; });
  std::ranges::stable_sort(detections, std::greater(), &Detection::score);
  std::vector<Object> objects = image.objects;
  std::vector<Pairing> pairings;
  for (const bool crosses_classes : {false, true}) {
    std::vector<Detection> left_over;
    for (const Detection& detection : detections) {
      const auto closeness = [&](const Object& object) {
        const bool may_pair = object.label == detection.label ? object.crowd == crosses_classes
                                                              : crosses_classes && !object.crowd;
        return may_pair ? overlap(detection.box, object) : 0;
      };
      const auto nearest = std::ranges::max_element(objects, {}, closeness);
      if (nearest == objects.end() || closeness(*nearest) < 0.5) {
        left_over.push_back(detection);
      } else if (!nearest->crowd) {
        pairings.push_back({nearest->label, detection.label, nearest->box, detection.box,
                            detection.score, detection.mask});
        objects.erase(nearest);
      }
    }
    detections = std::move(left_over);
  }
  for (const Detection& one : detections)
    pairings.push_back({kNothing, one.label, {}, one.box, one.score, one.mask});
  for (const Object& object : objects) {
    if (!object.crowd) pairings.push_back({object.label, kNothing, object.box});
  }
  return pairings;
}

std::vector<Pairing> pair_labels(const Image& image, std::span<const float> probabilities) {
  const auto likeliest = std::ranges::max_element(probabilities);
  if (!std::isfinite(*likeliest)) return {{image.label, kNothing}};
  return {{image.label, static_cast<int>(likeliest - probabilities.begin()), {}, {}, *likeliest}};
}

// The number of mistakes, and of equals the surer one.
double badness_of(const ImagePairings& image) {
  double badness = 0;
  for (const Pairing& pairing : image.pairings)
    badness += pairing.is_right() ? 0 : 1 + pairing.score / 1000;
  return badness;
}

}  // namespace

Diagnosis diagnose(Task task, std::span<const Image> truth, std::span<const Prediction> predictions,
                   double threshold) {
  constexpr size_t kWorstImages = 12;
  Diagnosis diagnosis;
  std::vector<ImagePairings>& worst = diagnosis.worst;
  for (size_t i = 0; i < truth.size(); ++i) {
    ImagePairings image{i, task == Task::detection
                               ? pair_boxes(truth[i], predictions[i].detections, threshold)
                               : pair_labels(truth[i], predictions[i].probabilities)};
    for (const Pairing& pairing : image.pairings)
      ++diagnosis.confusion[{pairing.truth, pairing.predicted}];
    const double badness = badness_of(image);
    if (badness == 0) continue;
    worst.insert(std::ranges::upper_bound(worst, badness, std::greater(), badness_of),
                 std::move(image));
    if (worst.size() > kWorstImages) worst.pop_back();
  }
  return diagnosis;
}

}  // namespace boxwright
