#include <fstream>

#include "core/json.h"
#include "engine/run_folder.h"
#include "report/page/chart.h"
#include "report/page/sections.h"

namespace boxwright::page {
namespace {

// The means of a value over a fixed number of spans, however long the run is.
class Curve {
 public:
  void add(const Json& record, const std::string& key, int64_t steps) {
    constexpr int64_t kSpans = 300;
    if (!record.contains(key) || !record[key].is_number()) return;
    const int64_t step = record.value("step", int64_t{0});
    auto& [sum, count] = spans_[step * kSpans / steps];
    sum = {sum.x + static_cast<double>(step), sum.y + record[key].get<double>()};
    ++count;
  }

  Series named(const std::string& name) const {
    Series series{name};
    for (const auto& [index, span] : spans_)
      series.points.push_back({span.first.x / span.second, span.first.y / span.second});
    return series;
  }

 private:
  std::map<int64_t, std::pair<Point, double>> spans_;
};

}  // namespace

Html curves(const RunView& run, const Summary& summary) {
  const bool detects = run.data.task == Task::detection;
  const std::string first = detects ? "AP" : "top1";
  const std::string second = detects ? "AP50" : "top5";
  std::map<std::string, std::map<std::string, Curve>> by_event;
  std::ifstream file(run.folder / kMetricsFileName);
  for (std::string line; std::getline(file, line);) {
    const Json record = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!record.is_object()) continue;
    auto& of_event = by_event[record.value("event", "")];
    for (const std::string& key : {std::string("loss"), std::string("lr"), first, second})
      of_event[key].add(record, key, run.plan.steps);
    if (record.contains("mask")) {
      of_event["mask"].add({{"step", record["step"]}, {first, record["mask"][first]}}, first,
                           run.plan.steps);
    }
  }
  auto& train = by_event["train"];
  auto& eval = by_event["eval"];
  std::vector<Series> figures;
  for (const std::string& key : {first, second}) figures.push_back(eval[key].named(key));
  if (eval.contains("mask")) figures.push_back(eval["mask"].named("mask " + first));
  const auto steps = static_cast<double>(run.plan.steps);
  const int64_t best = summary.best.progress.step;
  const auto marked = best > 0 ? std::optional(static_cast<double>(best)) : std::nullopt;
  return html(R"(<div class="row">{}{}{}</div>)",
              draw({"Loss",
                    "step",
                    steps,
                    {},
                    {train["loss"].named("training"), eval["loss"].named("validation")},
                    marked}),
              draw({"Validation", "step", steps, 1, figures, marked}),
              draw({"Learning rate", "step", steps, {}, {train["lr"].named("rate")}}));
}

}  // namespace boxwright::page
