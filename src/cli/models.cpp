#include <iostream>

#include "cli/commands.h"
#include "core/log.h"
#include "models/presets.h"
#include "printing/tables.h"

namespace boxwright::cli {

std::vector<std::string> model_names() {
  std::vector<std::string> names;
  for (const Preset& preset : all_presets()) {
    if (preset.is_listed) names.push_back(preset.name);
  }
  return names;
}

ExitStatus list_models() {
  std::vector<Row> rows;
  for (const Preset& preset : all_presets()) {
    if (!preset.is_listed) continue;
    const bool is_default = preset.name == default_model(preset.make_family()->task());
    const char* role = is_default                         ? " (default)"
                       : preset.name == kDefaultMaskModel ? " (default for masks)"
                                                          : "";
    rows.push_back({preset.name, preset.summary + role, preset.weights()});
  }
  std::cout << format_table(rows);
  note(
      "Every family but efficientdet takes any of the classifiers' backbones, as in "
      "ssdlite_resnet18.");
  return kSuccess;
}

}  // namespace boxwright::cli
