#include "data/formats/csv_rows.h"

#include <algorithm>

#include "core/text.h"

namespace boxwright {

std::optional<CsvRow> CsvRows::next() {
  while (!rest_.empty()) {
    CsvRow row{line_};
    while (read_cell(row)) {
    }
    if (row.has_open_quote || !std::ranges::all_of(row.cells, &std::string::empty)) return row;
  }
  return std::nullopt;
}

bool CsvRows::read_cell(CsvRow& row) {
  std::string cell;
  bool is_quoted = false;
  bool goes_on = false;
  while (!rest_.empty()) {
    const char character = rest_.front();
    rest_.remove_prefix(1);
    const bool ends_line = character == '\n' || (character == '\r' && !rest_.starts_with('\n'));
    line_ += ends_line ? 1 : 0;
    if (character == '"' && is_quoted && rest_.starts_with('"')) {
      cell += '"';
      rest_.remove_prefix(1);
    } else if (character == '"' && (is_quoted || trim(cell).empty())) {
      is_quoted = !is_quoted;
    } else if (!is_quoted && (ends_line || character == separator_)) {
      goes_on = !ends_line;
      break;
    } else {
      cell += character;
    }
  }
  row.has_open_quote = is_quoted;
  row.cells.emplace_back(trim(cell));
  return goes_on;
}

}  // namespace boxwright
