#include "report/json.h"

namespace boxwright {
namespace {

Json figures_to_json(const std::vector<Figure>& figures) {
  Json values;
  for (const Figure& figure : figures)
    values[figure.name] = figure.value ? Json(*figure.value) : Json();
  return values;
}

}  // namespace

Json to_json(const Evaluation& evaluation) {
  Json result = figures_to_json(evaluation.figures);
  Json& per_class = result["per_class"] = Json::object();
  for (const ClassFigures& row : evaluation.per_class) {
    (per_class[row.name] = figures_to_json(row.figures))["examples"] = row.examples;
  }
  return result;
}

}  // namespace boxwright
