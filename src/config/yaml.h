#pragma once

#include <yaml-cpp/yaml.h>

#include <string>

namespace boxwright {

// One document of `key: value` pairs, which may be empty. `source` names it in messages.
YAML::Node parse_yaml_map(const std::string& text, const std::string& source);

}  // namespace boxwright
