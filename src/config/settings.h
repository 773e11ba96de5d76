#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/files.h"

namespace boxwright {

// One value for one option, not yet checked. Later settings override earlier ones.
struct Setting {
  std::string key;     // "optimizer.lr"
  std::string value;   // "0.001". A list has a line for each item.
  std::string origin;  // "pets.yaml:12" or "--lr", for messages
};

using Settings = std::vector<Setting>;

// A YAML file's settings, after those of the file that its `base` key names.
Settings read_settings(const fs::path& file);

// YAML text without a base. `source` names it in messages.
Settings parse_settings(const std::string& yaml, const std::string& source);

// "key.path=value" from the command line.
Setting parse_override(std::string_view argument);

// Nested YAML that parse_settings turns back into the same keys and values.
std::string to_yaml(const Settings& settings);

// The setting that decides a key, or null.
const Setting* find_setting(const Settings& settings, std::string_view key);

}  // namespace boxwright
