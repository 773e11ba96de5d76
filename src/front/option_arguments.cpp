#include <algorithm>

#include "core/text.h"
#include "front/commands.h"

namespace boxwright::cli {

bool is_override(const std::string& argument) {
  return argument.find('=') != std::string::npos && !fs::exists(argument);
}

Settings OptionArguments::typed() const {
  Settings all = flags;
  for (const std::string& argument : overrides) all.push_back(parse_override(argument));
  return all;
}

void OptionArguments::take_data_paths() {
  const auto paths = std::ranges::stable_partition(overrides, is_override);
  if (!paths.empty()) flags.push_back({"data.path", join_lines(paths), "DATA"});
  overrides.erase(paths.begin(), paths.end());
}

}  // namespace boxwright::cli
