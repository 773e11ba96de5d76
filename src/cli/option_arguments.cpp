#include "cli/commands.h"
#include "core/error.h"
#include "core/text.h"
#include "tfod/project.h"

namespace boxwright::cli {
namespace {

Settings typed_in(const OptionArguments& arguments) {
  Settings all = arguments.flags;
  for (const std::string& argument : arguments.overrides) all.push_back(parse_override(argument));
  return all;
}

}  // namespace

bool is_override(const std::string& argument) {
  return argument.find('=') != std::string::npos && !fs::exists(argument);
}

bool OptionArguments::has_pipeline() const {
  const bool has_one = config && (names_pipeline || tfod::is_pipeline(*config));
  if (!has_one && !config_override.empty())
    throw InputError("--config_override changes a pipeline.config. Give one as --config.");
  return has_one;
}

tfod::Project OptionArguments::project() const {
  return {config.value_or(""), config_override, typed_in(*this)};
}

Settings OptionArguments::settings() const {
  if (has_pipeline()) {
    tfod::Project whole = project();
    whole.resolve_paths();
    return whole.settings();
  }
  Settings all = config ? read_settings(*config) : Settings();
  std::ranges::copy(typed_in(*this), std::back_inserter(all));
  return all;
}

void OptionArguments::take_data_paths() {
  const auto paths = std::ranges::stable_partition(overrides, is_override);
  if (!paths.empty()) flags.push_back({"data.path", join_lines(paths), "DATA"});
  overrides.erase(paths.begin(), paths.end());
}

}  // namespace boxwright::cli
