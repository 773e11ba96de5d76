#pragma once

#include <nlohmann/json.hpp>

#include "metrics/evaluation.h"

namespace boxwright {

using Json = nlohmann::ordered_json;

// One line. Bytes of a file's name that are not UTF-8 become U+FFFD.
std::string to_line(const Json& value);

Json to_json(const Evaluation& evaluation);

}  // namespace boxwright
