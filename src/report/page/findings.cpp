#include <numeric>

#include "core/format.h"
#include "printing/tables.h"
#include "report/page/chart.h"
#include "report/page/sections.h"

namespace boxwright::page {
namespace {

// The labels of at most so many classes with the greatest weights, in their own order.
std::vector<int> heaviest(const std::vector<size_t>& weights, size_t at_most) {
  std::vector<int> labels(weights.size());
  std::iota(labels.begin(), labels.end(), 0);
  std::ranges::stable_sort(labels, std::greater(), [&](int label) { return weights[label]; });
  labels.resize(std::min(labels.size(), at_most));
  std::ranges::sort(labels);
  return labels;
}

Html class_table(const Scores& evaluation) {
  Html rows = html("<tr><th>Class</th><th>Examples</th>");
  for (const Figure& figure : evaluation.per_class.at(0).figures)
    rows += html("<th>{}</th>", figure.name);
  rows += html("<th></th></tr>");
  for (const ClassFigures& row : evaluation.per_class) {
    rows += html(R"(<tr><td title="{0}">{0}</td><td>{1}</td>)", row.name, row.examples);
    for (const Figure& figure : row.figures) rows += html("<td>{}</td>", format_figure(figure));
    rows += html(R"(<td class="bar"><span><i style="width:{:.1f}%"></i></span></td></tr>)",
                 100 * row.figures[0].value.value_or(0));
  }
  return html(
      R"(<div class="card"><h3>By class</h3><div class="scroll"><table>{}</table></div></div>)",
      rows);
}

Html precision_recall(const Evaluation& evaluation) {
  std::vector<size_t> examples;
  examples.reserve(evaluation.per_class.size());
  for (const ClassFigures& row : evaluation.per_class) examples.push_back(row.examples);
  Chart chart{examples.size() > kChartColours ? "Precision at IoU 0.5, for the commonest classes"
                                              : "Precision at IoU 0.5",
              "recall", 1, 1};
  for (const int label : heaviest(examples, kChartColours)) {
    const ClassFigures& row = evaluation.per_class[label];
    Series& series = chart.series.emplace_back(Series{row.name});
    for (int level = 0; const double precision : row.precisions) {
      series.points.push_back({level++ / 100.0, precision});
      if (precision == 0) break;
    }
  }
  return draw(chart);
}

Html thresholds(const Evaluation& evaluation) {
  Chart chart{"Choosing a threshold", "score threshold", 1, 1, {{"F1"}, {"precision"}, {"recall"}}};
  for (const OperatingPoint& point : evaluation.operating_points) {
    for (size_t i = 0; const double value : {point.f1(), point.precision, point.recall})
      chart.series[i++].points.push_back({point.threshold, value});
  }
  if (const auto& best = evaluation.best_f1) {
    chart.title =
        formatted("The best F1 is {:.3f}, at a threshold of {:.3f}", best->f1(), best->threshold);
    chart.marked_x = best->threshold;
  }
  return draw(chart);
}

Html confusion_matrix(const RunView& run, const Diagnosis& diagnosis) {
  constexpr size_t kMostClasses = 16;
  const std::vector<Class>& classes = run.data.classes;
  std::map<int, size_t> totals;
  std::vector<size_t> mistakes(classes.size());
  for (const auto& [pair, count] : diagnosis.confusion) {
    totals[pair.first] += count;
    for (const int label : {pair.first, pair.second}) {
      if (label != kNothing && pair.first != pair.second) mistakes[label] += count;
    }
  }
  std::vector<int> labels = heaviest(mistakes, kMostClasses);
  if (run.data.task == Task::detection) labels.push_back(kNothing);
  const auto heading = [&](int label) {
    return label == kNothing
               ? html(R"(<th><span class="faint">nothing</span></th>)")
               : html(R"(<th title="{0}"><span>{0}</span></th>)", classes[label].name);
  };

  Html columns;
  Html rows;
  for (const int truth : labels) {
    columns += heading(truth);
    Html cells;
    for (const int predicted : labels) {
      const auto found = diagnosis.confusion.find({truth, predicted});
      cells += found == diagnosis.confusion.end()
                   ? html("<td></td>")
                   : html(R"(<td class="{}" style="--share:{:.2f}">{}</td>)",
                          truth == predicted ? "right" : "wrong",
                          static_cast<double>(found->second) / static_cast<double>(totals[truth]),
                          found->second);
    }
    rows += html("<tr>{}{}</tr>", heading(truth), cells);
  }
  return html(
      R"(<div class="card"><h3>Confusion{}</h3><p>Rows are labels, and columns the model's answers.</p>)"
      R"(<div class="scroll"><table class="matrix"><thead><tr><th></th>{}</tr></thead><tbody>{}</tbody></table></div></div>)",
      classes.size() > kMostClasses ? ", for the classes with most mistakes" : "", columns, rows);
}

}  // namespace

Html findings(const RunView& run, const EvaluationEvent& best) {
  Html cards = html(R"(<div class="row wide">{}{}</div>)", class_table(best.evaluation.flattened()),
                    confusion_matrix(run, best.diagnosis));
  if (run.data.task == Task::detection) {
    cards += html(R"(<div class="row wide">{}{}</div>)", precision_recall(best.evaluation),
                  thresholds(best.evaluation));
  }
  return cards;
}

}  // namespace boxwright::page
