#include "printing/json.h"

namespace boxwright {
namespace {

Json figures_to_json(const std::vector<Figure>& figures) {
  Json values;
  for (const Figure& figure : figures)
    values[figure.name] = figure.value ? Json(*figure.value) : Json();
  return values;
}

Json scores_to_json(const Scores& scores) {
  Json result = figures_to_json(scores.figures);
  Json& per_class = result["per_class"] = Json::object();
  for (const ClassFigures& row : scores.per_class) {
    (per_class[row.name] = figures_to_json(row.figures))["examples"] = row.examples;
  }
  return result;
}

}  // namespace

Json to_json(const Evaluation& evaluation) {
  Json result = scores_to_json(evaluation);
  if (evaluation.mask) result["mask"] = scores_to_json(*evaluation.mask);
  return result;
}

}  // namespace boxwright
