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
};

struct Evaluation {
  std::vector<Figure> figures;  // The first is the one that selects a model.
  std::vector<ClassFigures> per_class;
  std::optional<double> best_f1_threshold;  // Over all classes, at an IoU of 0.5.
};

}  // namespace boxwright
