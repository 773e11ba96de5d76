#include <iostream>

#include "cli/commands.h"
#include "cli/config_files.h"
#include "core/error.h"
#include "core/log.h"
#include "engine/options.h"
#include "front/outputs.h"
#include "tfod/project.h"

namespace boxwright::cli {
namespace {

std::string reference_table(RunOptions& options) {
  Schema schema;
  options.describe(schema);
  std::string text = "| Option | Value | Takes | Meaning |\n|---|---|---|---|\n";
  for (const Field& field : schema.fields()) {
    const std::string condition = field.condition();
    text += formatted("| `{}` | {} | {} | {}{}{} |\n", field.key(), field.value(), field.allowed(),
                      field.help(), condition.empty() ? "" : ". Only if " + condition,
                      field.affects_results() ? "" : " (execution only)");
  }
  return text;
}

void write_pipeline(const ConfigArguments& arguments, const fs::path& file) {
  if (!has_pipeline(arguments.options))
    throw InputError("--out writes a pipeline.config. Give one as --config, or redirect the YAML.");
  const tfod::Project project = project_of(arguments.options);
  project.require_fit_to_write();
  refuse_existing(file, arguments.overwrite);
  write_atomically(file, project.text());
  note("Wrote {}", file);
}

}  // namespace

ExitStatus print_config(const ConfigArguments& arguments) {
  if (arguments.out) {
    write_pipeline(arguments, *arguments.out);
    return kSuccess;
  }
  RunOptions options(all_settings(arguments.options), Task::detection);
  std::cout << (arguments.as_reference ? reference_table(options) : to_yaml(settings_of(options)));
  return kSuccess;
}

}  // namespace boxwright::cli
