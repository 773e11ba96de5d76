#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace boxwright {

struct CsvRow {
  size_t line = 0;
  std::vector<std::string> cells;  // Trimmed, and without their quotes.
  bool has_open_quote = false;
};

// The rows of RFC 4180 text in turn, without the empty ones.
class CsvRows {
 public:
  CsvRows(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  std::optional<CsvRow> next();

 private:
  // Returns whether the row goes on.
  bool read_cell(CsvRow& row);

  std::string_view rest_;
  char separator_;
  size_t line_ = 1;
};

}  // namespace boxwright
