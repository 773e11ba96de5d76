#include "cli/config_files.h"

#include "core/error.h"

namespace boxwright::cli {

bool has_pipeline(const OptionArguments& arguments) {
  const std::optional<std::string>& config = arguments.config;
  const bool has_one = config && (arguments.names_pipeline || tfod::is_pipeline(*config));
  if (!has_one && !arguments.config_override.empty())
    throw InputError("--config_override changes a pipeline.config. Give one as --config.");
  return has_one;
}

tfod::Project project_of(const OptionArguments& arguments) {
  return {arguments.config.value_or(""), arguments.config_override, arguments.typed()};
}

Settings all_settings(const OptionArguments& arguments) {
  if (has_pipeline(arguments)) {
    tfod::Project whole = project_of(arguments);
    whole.resolve_paths();
    return whole.settings();
  }
  Settings all = arguments.config ? read_settings(*arguments.config) : Settings();
  std::ranges::copy(arguments.typed(), std::back_inserter(all));
  return all;
}

}  // namespace boxwright::cli
