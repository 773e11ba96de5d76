#include "report/page/chart.h"

#include <algorithm>
#include <cmath>

#include "core/format.h"

namespace boxwright::page {
namespace {

constexpr double kLeft = 46;
constexpr double kRight = 388;
constexpr double kTop = 10;
constexpr double kBottom = 214;

// 1, 2 or 5 times a power of ten, which cuts the axis into at most five parts.
double tick_step(double end) {
  const double power = std::pow(10, std::floor(std::log10(end / 5)));
  for (const double factor : {1, 2, 5}) {
    if (end / (factor * power) <= 5.001) return factor * power;
  }
  return 10 * power;
}

// An early spike would flatten the rest of a loss curve, so the top ignores the rarest values.
double fitted_end(const std::vector<Series>& all) {
  double highest = 1e-12;
  for (const Series& series : all) {
    std::vector<double> values;
    values.reserve(series.points.size());
    for (const Point& point : series.points) values.push_back(point.y);
    std::ranges::sort(values, std::greater());
    if (!values.empty()) highest = std::max(highest, values[values.size() / 50]);
  }
  const double step = tick_step(highest);
  return std::ceil(highest / step) * step;
}

struct Axes {
  double x_end;
  double y_end;

  double x(double value) const { return std::lerp(kLeft, kRight, value / x_end); }
  double y(double value) const { return std::lerp(kBottom, kTop, std::min(value / y_end, 1.0)); }

  Html grid() const {
    Html lines;
    for (int i = 0; i * tick_step(y_end) <= y_end * 1.001; ++i) {
      const double value = i * tick_step(y_end);
      lines += html(
          R"(<path class="grid" d="M{} {:.1f}H{}"/><text x="{}" y="{:.1f}" text-anchor="end">{:.3g}</text>)",
          kLeft, y(value), kRight, kLeft - 7, y(value) + 4, value);
    }
    for (int i = 0; i * tick_step(x_end) <= x_end * 1.001; ++i) {
      const double value = i * tick_step(x_end);
      lines += html(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:.7g}</text>)", x(value),
                    kBottom + 16, value);
    }
    return lines;
  }

  Html line(const Series& series, size_t colour) const {
    constexpr size_t kMostDots = 24;
    std::string path;
    Html dots;
    for (const Point& point : series.points) {
      path += formatted("{:.1f},{:.1f} ", x(point.x), y(point.y));
      if (series.points.size() > kMostDots) continue;
      dots +=
          html(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{:.4g} at {:.7g}</title></circle>)",
               x(point.x), y(point.y), point.y, point.x);
    }
    return html(R"(<g class="series c{}"><title>{}</title><polyline points="{}"/>{}</g>)", colour,
                series.name, path, dots);
  }
};

}  // namespace

Html draw(const Chart& chart) {
  const Axes axes{chart.x_end, chart.y_end.value_or(fitted_end(chart.series))};
  Html plot = axes.grid();
  if (chart.marked_x)
    plot +=
        html(R"(<path class="marker" d="M{:.1f} {}V{}"/>)", axes.x(*chart.marked_x), kTop, kBottom);
  Html legend;
  for (size_t index = 0; const Series& series : chart.series) {
    plot += axes.line(series, index);
    legend += html(R"(<li><i class="c{}"></i>{}</li>)", index++, series.name);
  }
  return html(
      R"(<figure class="card"><h3>{0}</h3><svg class="chart" viewBox="0 0 400 250" role="img" aria-label="{0}">{1})"
      R"(<text x="217" y="247" text-anchor="middle">{2}</text></svg><ul class="legend">{3}</ul></figure>)",
      chart.title, plot, chart.x_name, legend);
}

}  // namespace boxwright::page
