#pragma once

#include <optional>
#include <string>

#include "core/files.h"

namespace boxwright {

struct JsonPiece {
  std::string text;
  size_t first_line = 1;      // In the file.
  size_t opening_bytes = 0;   // What leads into the list that the piece before left unfinished,
  size_t records_before = 0;  // and how many objects that list has had.
};

// Cuts a JSON file into small documents of its own shape, between the items of its outermost lists:
// {"a":[1,2],"b":3} may come as {"a":[1]} and {"a":[2],"b":3}. So no file is ever whole in memory.
// Whether the text is valid is left to the parser.
class JsonPieces {
 public:
  explicit JsonPieces(fs::path file, size_t piece_bytes = size_t{256} << 10U)
      : file_(std::move(file)), piece_bytes_(piece_bytes) {}

  // Empty after the last.
  std::optional<JsonPiece> next();

 private:
  bool read_more();
  // Returns whether it stopped at a comma where the text can be cut.
  bool scan();
  void open(char bracket);

  fs::path file_;
  size_t piece_bytes_;
  size_t bytes_read_ = 0;
  std::string pending_;
  size_t scanned_ = 0;
  bool has_ended_ = false;
  size_t first_line_ = 1;
  size_t line_ = 1;

  bool is_in_string_ = false;
  int depth_ = 0;
  size_t field_start_ = 0;
  int list_depth_ = 0;   // Of the items of the list that can be cut, or 0 outside one.
  std::string opening_;  // What leads up to them.
  size_t records_ = 0;
};

}  // namespace boxwright
