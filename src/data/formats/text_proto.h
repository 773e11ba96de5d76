#pragma once

#include <google/protobuf/io/tokenizer.h>

#include <string>

namespace boxwright {

// What protobuf's text parser found wrong first.
struct FirstError : google::protobuf::io::ErrorCollector {
  int line = 0;  // From 1.
  std::string text;

  void RecordError(int at_line, int /*column*/, absl::string_view message) override {
    if (line > 0) return;
    line = at_line + 1;
    text = message;
  }
};

}  // namespace boxwright
