#include "printing/tables.h"

#include <cmath>

#include "core/format.h"
#include "core/text.h"

namespace boxwright {

std::string format_table(const std::vector<Row>& rows) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) text += formatted("{:{}}", row[i], widths[i] + 2);
    text.resize(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return printable(text);
}

std::string format_figure(const Figure& figure) {
  return figure.value ? formatted("{:.3f}", *figure.value) : "n/a";
}

std::string format_evaluation(const Evaluation& whole) {
  const Scores evaluation = whole.flattened();
  const auto reason = [](const Figure& figure) {
    return figure.value ? "" : '(' + figure.reason + ')';
  };
  std::vector<Row> overall;
  overall.reserve(evaluation.figures.size());
  for (const Figure& figure : evaluation.figures)
    overall.push_back({figure.name, format_figure(figure), reason(figure)});

  std::vector<Row> by_class{{"class", "examples"}};
  for (const Figure& figure : evaluation.per_class.at(0).figures)
    by_class[0].push_back(figure.name);
  for (const ClassFigures& item : evaluation.per_class) {
    Row& row = by_class.emplace_back(Row{item.name, std::to_string(item.examples)});
    for (const Figure& figure : item.figures) row.push_back(format_figure(figure));
    row.push_back(reason(item.figures.at(0)));
  }
  return format_table(overall) + '\n' + format_table(by_class);
}

std::string format_headline(const Evaluation& evaluation) {
  std::string text;
  for (const Figure& figure : evaluation.headline())
    text += formatted("{}{} {}", text.empty() ? "" : "  ", figure.name, format_figure(figure));
  return text;
}

std::string format_comparison(std::span<const NamedEvaluation> all) {
  std::vector<Row> rows{{""}};
  std::map<std::string, Row> by_class;
  for (size_t column = 1; const auto& [name, evaluation] : all) {
    rows[0].push_back(name);
    for (const Figure& figure : evaluation.flattened().figures) {
      auto row = std::ranges::find(rows, figure.name, [](const Row& one) { return one[0]; });
      if (row == rows.end()) row = rows.emplace(row, all.size() + 1, "n/a");
      row->front() = figure.name;
      row->at(column) = format_figure(figure);
    }
    for (const ClassFigures& item : evaluation.per_class) {
      Row& row = by_class.try_emplace(item.name, all.size() + 1, "n/a").first->second;
      row[0] = item.name;
      row[column] = format_figure(item.figures[0]);
    }
    ++column;
  }
  rows.insert(rows.end(), {Row(), Row{all[0].evaluation.figures[0].name + " by class"}});
  for (const auto& [name, row] : by_class) rows.push_back(row);
  return format_table(rows);
}

std::string format_profile(const Laps& laps, int64_t steps) {
  std::multimap<double, std::string, std::greater<>> longest_first;
  for (const auto& [part, seconds] : laps.seconds) longest_first.emplace(seconds, part);
  std::vector<Row> rows{{"part", "ms a step", "share"}};
  for (const auto& [seconds, part] : longest_first) {
    rows.push_back({part, formatted("{:9.2f}", 1000 * seconds / static_cast<double>(steps)),
                    formatted("{:4.1f}%", 100 * seconds / laps.total())});
  }
  return format_table(rows);
}

std::string format_duration(double seconds) {
  const long whole = std::lround(seconds);
  return whole < 3600 ? formatted("{}:{:02}", whole / 60, whole % 60)
                      : formatted("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace boxwright
