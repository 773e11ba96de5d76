#pragma once

#include <string>
#include <vector>

#include "metrics/evaluation.h"

namespace boxwright {

using Row = std::vector<std::string>;

// Columns aligned on the left, with users' text made safe for a terminal.
std::string format_table(const std::vector<Row>& rows);

std::string format_figure(const Figure& figure);
std::string format_evaluation(const Evaluation& evaluation);

// "4:05" or "1:04:05".
std::string format_duration(double seconds);

}  // namespace boxwright
