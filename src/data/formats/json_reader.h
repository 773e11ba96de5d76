#pragma once

#include <simdjson.h>

#include <functional>
#include <string>
#include <vector>

#include "core/box.h"
#include "core/error.h"
#include "core/files.h"
#include "data/formats/json_pieces.h"

namespace boxwright {

// Streams through a JSON file without building a tree of it, and names the place of any mistake.
class JsonReader {
 public:
  using Value = simdjson::ondemand::value;
  using Field = std::function<void(std::string_view key, Value value)>;

  explicit JsonReader(fs::path file) : file_(std::move(file)) {}

  // Calls `read` with the file's object or list, or with each piece of a long one. See JsonPieces.
  void read(const std::function<void(Value)>& read);
  void read_piece(JsonPiece piece, const std::function<void(Value)>& read);

  // For each object in a list, calls `field` for each field that is not null, and then `done`.
  void each_record(Value list, std::string_view name, const Field& field,
                   const std::function<void()>& done);
  static void each_field(Value object, const Field& field);

  // These take numbers in quotes too.
  double number(Value value) const;
  int64_t integer(Value value) const;
  bool flag(Value value) const;
  Box box(Value value) const;
  // Those of a list, or of a list of lists.
  std::vector<double> numbers(Value list, int depth = 2) const;
  // Text, or a number in its shortest form, so that 7, 7.0 and "7" are the same key.
  static std::string key(Value value);

  [[noreturn]] void fail(std::string_view problem) const;

 private:
  std::string near_line() const;

  fs::path file_;
  JsonPiece piece_;
  simdjson::ondemand::parser parser_;
  simdjson::ondemand::document document_;
  std::string_view list_name_;
  size_t record_ = 0;
  std::string_view field_name_;
};

}  // namespace boxwright
