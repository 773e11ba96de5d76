#include "config/clause.h"

#include "core/format.h"
#include "core/text.h"

namespace boxwright {

Settings clause_settings(std::string_view text, std::string_view option) {
  const std::string origin = formatted("{}, in '{}'", option, trim(text));
  Settings settings{{"name", "", origin}};
  for (const std::string_view word : split(text, " ")) {
    if (settings[0].value.empty()) {
      settings[0].value = word;
    } else {
      settings.emplace_back(parse_override(word)).origin = origin;
    }
  }
  return settings;
}

}  // namespace boxwright
