#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include "core/files.h"

namespace boxwright {

using Json = nlohmann::ordered_json;

// One line. Bytes of a file's name that are not UTF-8 become U+FFFD.
std::string to_line(const Json& value);

// Writes a list an item at a time, so that it is never all in memory.
class JsonList {
 public:
  explicit JsonList(Draft& file) : file_(file) { file_.append("["); }

  void add(const Json& item) { file_.append((size_++ == 0 ? "" : ",") + to_line(item)); }
  void close() { file_.append("]\n"); }
  size_t size() const { return size_; }

 private:
  Draft& file_;
  size_t size_ = 0;
};

}  // namespace boxwright

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(auto& json, const std::optional<Value>& value) {
    if (value) json = *value;
  }
  static void from_json(const auto& json, std::optional<Value>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.template get<Value>());
  }
};
