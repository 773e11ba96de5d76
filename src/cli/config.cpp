#include <iostream>

#include "cli/commands.h"
#include "engine/options.h"

namespace boxwright::cli {
namespace {

std::string reference_table(RunOptions& options) {
  Schema schema;
  options.describe(schema);
  std::string text = "| Option | Value | Takes | Meaning |\n|---|---|---|---|\n";
  for (const Field& field : schema.fields()) {
    const std::string condition = field.condition();
    text +=
        std::format("| `{}` | {} | {} | {}{}{} |\n", field.key(), field.value(), field.allowed(),
                    field.help(), condition.empty() ? "" : ". Only if " + condition,
                    field.affects_results() ? "" : " (execution only)");
  }
  return text;
}

}  // namespace

ExitStatus print_config(const OptionArguments& arguments, bool as_reference) {
  RunOptions options(arguments.settings(), Task::detection);
  std::cout << (as_reference ? reference_table(options) : to_yaml(settings_of(options)));
  return kSuccess;
}

}  // namespace boxwright::cli
