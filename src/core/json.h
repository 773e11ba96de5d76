#pragma once

#include <nlohmann/json.hpp>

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
