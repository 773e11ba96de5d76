#include <iostream>

#include "cli/commands.h"
#include "models/presets.h"
#include "report/tables.h"

namespace boxwright::cli {

ExitStatus list_models() {
  std::vector<Row> rows;
  for (const Preset& preset : all_presets()) {
    const bool is_default = preset.name == default_model(preset.make_family()->task());
    rows.push_back(
        {preset.name, preset.summary + (is_default ? " (default)" : ""), preset.backbone->weights});
  }
  std::cout << format_table(rows);
  return kSuccess;
}

}  // namespace boxwright::cli
