#include "metrics/evaluation.h"

namespace boxwright {

Scores Evaluation::flattened() const {
  Scores all{figures, per_class};
  if (!mask) return all;
  const auto append = [](std::vector<Figure>& to, const std::vector<Figure>& of_masks) {
    for (const Figure& figure : of_masks) to.emplace_back(figure).name = "mask " + figure.name;
  };
  append(all.figures, mask->figures);
  for (size_t label = 0; label < per_class.size(); ++label)
    append(all.per_class[label].figures, mask->per_class[label].figures);
  return all;
}

std::vector<Figure> Evaluation::headline() const {
  std::vector<Figure> chief = flattened().figures;
  std::erase_if(chief, [&](const Figure& figure) {
    const auto is_like = [&](const Figure& other) { return figure.name.ends_with(other.name); };
    return !is_like(figures[0]) && !is_like(figures[1]) && !figure.name.starts_with("VOC");
  });
  return chief;
}

}  // namespace boxwright
