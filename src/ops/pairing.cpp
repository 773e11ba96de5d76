#include "ops/pairing.h"

#include <ATen/Parallel.h>

#include <span>

#include "ops/cpu/of_image.h"

namespace boxwright::ops {
namespace {

// Rows join one at a time, each along the shortest path to a free column. Prices keep every edge's
// length from being negative, so that Dijkstra's search finds it.
class Pairer {
 public:
  Pairer(std::span<const double> costs, size_t columns, std::span<int64_t> column_of_row)
      : costs_(costs),
        column_of_row_(column_of_row),
        row_prices_(column_of_row.size()),
        columns_(columns) {}

  void add(int64_t newcomer) {
    const size_t free = search_from(newcomer);
    const double length = columns_[free].distance;
    row_prices_[newcomer] += length;
    for (Column& column : columns_) {
      if (!column.is_settled) continue;
      column.price -= length - column.distance;
      if (column.row >= 0) row_prices_[column.row] += length - column.distance;
    }
    // Each row on the path moves to the column that it leads to.
    for (auto at = static_cast<int64_t>(free); at >= 0;) {
      columns_[at].row = columns_[at].reached_from;
      at = std::exchange(column_of_row_[columns_[at].row], at);
    }
  }

 private:
  struct Column {
    int64_t row = -1;
    double price = 0;
    double distance = 0;
    int64_t reached_from = -1;
    bool is_settled = false;
  };

  size_t search_from(int64_t row) {
    for (Column& column : columns_) column = {column.row, column.price, INFINITY};
    for (double so_far = 0;;) {
      const double* costs = &costs_[row * columns_.size()];
      Column* nearest = nullptr;
      for (size_t i = 0; i < columns_.size(); ++i) {
        Column& column = columns_[i];
        if (column.is_settled) continue;
        const double distance = so_far + costs[i] - row_prices_[row] - column.price;
        if (distance < column.distance) {
          column.distance = distance;
          column.reached_from = row;
        }
        if (nearest == nullptr || column.distance < nearest->distance) nearest = &column;
      }
      nearest->is_settled = true;
      if (nearest->row < 0) return nearest - columns_.data();
      row = nearest->row;
      so_far = nearest->distance;
    }
  }

  std::span<const double> costs_;
  std::span<int64_t> column_of_row_;
  std::vector<double> row_prices_;
  std::vector<Column> columns_;
};

}  // namespace

at::Tensor cheapest_pairs(const at::Tensor& costs, const at::Tensor& counts) {
  constexpr double kWorst = 1e9;  // The search needs finite costs.
  const at::Tensor exact =
      costs.to(at::kCPU, at::kDouble).nan_to_num(kWorst, kWorst, kWorst).contiguous();
  const at::Tensor rows = counts.cpu().clamp_max(costs.size(2));
  const at::Tensor pairs = at::full(costs.sizes().slice(0, 2), -1, at::kLong);
  at::parallel_for(0, costs.size(0), 1, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      Pairer pairer(cpu::of_image<double>(exact, image), costs.size(2),
                    cpu::of_image<int64_t>(pairs, image));
      for (int64_t row = 0; row < cpu::of_image<int64_t>(rows, image)[0]; ++row) pairer.add(row);
    }
  });
  return pairs.to(costs.device());
}

}  // namespace boxwright::ops
