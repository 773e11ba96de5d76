#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/stopwatch.h"
#include "metrics/evaluation.h"

namespace boxwright {

using Row = std::vector<std::string>;

// Columns aligned on the left, with users' text made safe for a terminal.
std::string format_table(const std::vector<Row>& rows);

std::string format_figure(const Figure& figure);
std::string format_evaluation(const Evaluation& whole);
// "AP 0.512  AP50 0.803"
std::string format_headline(const Evaluation& evaluation);

struct NamedEvaluation {
  std::string name;
  Evaluation evaluation;
};

// A column for each: the overall figures, then each class's first.
std::string format_comparison(std::span<const NamedEvaluation> all);

std::string format_profile(const Laps& laps, int64_t steps);

// "4:05" or "1:04:05".
std::string format_duration(double seconds);

}  // namespace boxwright
