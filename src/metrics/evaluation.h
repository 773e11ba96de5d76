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

struct Evaluation {
  std::vector<Figure> figures;  // The first is the one that selects a model.
  std::vector<ClassFigures> per_class;
  std::optional<OperatingPoint> best_f1;
  std::vector<OperatingPoint> operating_points;  // At most one for each hundredth of a score.

  std::optional<double> threshold() const {
    return best_f1 ? std::optional(best_f1->threshold) : std::nullopt;
  }
};

}  // namespace boxwright
