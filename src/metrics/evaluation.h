#pragma once

#include <optional>
#include <string>
#include <vector>

namespace boxwright {

// A share from 0 to 1, or the reason why it is undefined.
struct Figure {
  std::string name;
  std::optional<double> value;
  std::string reason;
};

struct ClassFigures {
  std::string name;
  size_t examples = 0;
  std::vector<Figure> figures;
  std::vector<double> precisions;  // At an IoU of 0.5, for recalls of 0, 0.01, ..., 1.
};

// What keeping the detections above a score gives, over all classes, at an IoU of 0.5.
struct OperatingPoint {
  double threshold = 0;
  double precision = 0;
  double recall = 0;

  double f1() const { return recall > 0 ? 2 * precision * recall / (precision + recall) : 0; }
};

struct Scores {
  std::vector<Figure> figures;  // The chief one first.
  std::vector<ClassFigures> per_class;
};

struct Evaluation : Scores {
  std::optional<Scores> mask;  // The same figures, from the overlaps of masks.
  std::optional<OperatingPoint> best_f1;
  std::vector<OperatingPoint> operating_points;  // At most one for each hundredth of a score.

  // With the masks' figures after the boxes', named "mask AP" and so on.
  Scores flattened() const;
  // The first two of each kind.
  std::vector<Figure> headline() const;
  // Those that select a model.
  const Scores& decisive() const { return mask ? *mask : *this; }
  std::optional<double> threshold() const {
    return best_f1 ? std::optional(best_f1->threshold) : std::nullopt;
  }
};

}  // namespace boxwright
