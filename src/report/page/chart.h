#pragma once

#include <optional>
#include <vector>

#include "report/page/html.h"

namespace boxwright::page {

constexpr size_t kChartColours = 10;

struct Point {
  double x = 0;
  double y = 0;
};

struct Series {
  std::string name;
  std::vector<Point> points;
};

// Both axes start at zero.
struct Chart {
  std::string title;
  std::string x_name;
  double x_end = 1;
  std::optional<double> y_end;  // Otherwise it fits the data.
  std::vector<Series> series;
  std::optional<double> marked_x;
};

Html draw(const Chart& chart);

}  // namespace boxwright::page
