#include "data/formats/json_reader.h"

#include <algorithm>
#include <array>

#include "core/format.h"
#include "core/text.h"

namespace boxwright {
namespace {

using simdjson::ondemand::json_type;

std::string_view scalar_text(JsonReader::Value value) {
  if (value.type() == json_type::string) return trim(value.get_string().value());
  return trim(value.raw_json_token());
}

}  // namespace

void JsonReader::read(const std::function<void(Value)>& read) {
  JsonPieces pieces(file_);
  while (std::optional<JsonPiece> piece = pieces.next()) read_piece(std::move(*piece), read);
}

void JsonReader::read_piece(JsonPiece piece, const std::function<void(Value)>& read) {
  piece_ = std::move(piece);
  std::string& text = piece_.text;
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  bool is_reading = false;
  try {
    document_ = parser_.iterate(text.data(), text.size(), text.capacity());
    is_reading = true;
    read(document_.get_value());
    if (!document_.at_end()) fail("more text follows the JSON. Keep one document in the file.");
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::UTF8_ERROR) fail("not UTF-8 text. Save it with that encoding.");
    if (error.error() == simdjson::INCORRECT_TYPE) {
      fail("this is not the kind of value that the format has here. Export the file again.");
    }
    fail(
        formatted("not valid JSON{}. Look for a missing bracket, a stray comma, a comment or a "
                  "file that is cut short.",
                  is_reading ? near_line() : ""));
  }
}

void JsonReader::each_record(Value list, std::string_view name, const Field& field,
                             const std::function<void()>& done) {
  list_name_ = name;
  const bool goes_on = list.raw_json_token().data() < piece_.text.data() + piece_.opening_bytes;
  record_ = goes_on ? piece_.records_before : 0;
  for (Value record : list.get_array()) {
    each_field(record, [&](std::string_view key, Value value) {
      field_name_ = key;
      field(key, value);
      field_name_ = {};
    });
    done();
    ++record_;
  }
  list_name_ = {};
}

void JsonReader::each_field(Value object, const Field& field) {
  for (simdjson::ondemand::field entry : object.get_object()) {
    const std::string_view key = entry.escaped_key();
    if (entry.value().type() != json_type::null) field(key, entry.value());
  }
}

double JsonReader::number(Value value) const {
  if (double plain = 0; value.get(plain) == simdjson::SUCCESS) return plain;
  const std::string_view text = scalar_text(value);
  const auto parsed = parse_number(text);
  if (!parsed) fail(formatted("'{}' is not a number. Correct it.", text));
  return *parsed;
}

int64_t JsonReader::integer(Value value) const {
  if (int64_t plain = 0; value.get(plain) == simdjson::SUCCESS) return plain;
  const std::string_view text = scalar_text(value);
  const auto parsed = parse_integer(text);
  if (!parsed) fail(formatted("'{}' is not a whole number. Correct it.", text));
  return *parsed;
}

bool JsonReader::flag(Value value) const {
  return value.type() == json_type::boolean ? value.get_bool().value() : number(value) != 0;
}

Box JsonReader::box(Value value) const {
  std::array<double, 4> numbers{};
  size_t count = 0;
  for (auto item : value.get_array()) numbers[std::min<size_t>(count++, 3)] = number(item.value());
  if (count != 4 && count != 0)
    fail(formatted("has {} numbers. It must be [x, y, width, height].", count));
  return {numbers[0], numbers[1], numbers[2], numbers[3]};
}

std::vector<double> JsonReader::numbers(Value list, int depth) const {
  std::vector<double> all;
  for (Value item : list.get_array()) {
    if (depth > 1 && item.type() == json_type::array) {
      std::ranges::copy(numbers(item, depth - 1), std::back_inserter(all));
    } else {
      all.push_back(number(item));
    }
  }
  return all;
}

std::string JsonReader::key(Value value) {
  if (int64_t plain = 0; value.get(plain) == simdjson::SUCCESS) return std::to_string(plain);
  const bool is_text = value.type() == json_type::string;
  const std::string_view text = scalar_text(value);
  const auto whole = is_text ? std::nullopt : parse_integer(text);
  return whole ? std::to_string(*whole) : std::string(text);
}

std::string JsonReader::near_line() const {
  const char* place = nullptr;
  if (document_.current_location().get(place) != simdjson::SUCCESS) return "";
  return formatted(" near line {}",
                   std::count(piece_.text.c_str(), place, '\n') + piece_.first_line);
}

void JsonReader::fail(std::string_view problem) const {
  if (list_name_.empty()) throw InputError("{}: {}", file_, problem);
  throw InputError("{}: {}[{}]{}{}: {}", file_, list_name_, record_, field_name_.empty() ? "" : ".",
                   field_name_, problem);
}

}  // namespace boxwright
