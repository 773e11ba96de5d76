#include "config/yaml.h"

#include <vector>

#include "core/error.h"
#include "core/text.h"

namespace boxwright {

YAML::Node parse_yaml_map(const std::string& text, const std::string& source) {
  constexpr size_t kMaxBytes = 4'000'000;
  if (text.size() > kMaxBytes) {
    throw InputError("{} is over the 4 MB limit for YAML. Is it the right file?", source);
  }
  const std::vector<std::string_view> lines = split_lines(text);
  std::vector<YAML::Node> documents;
  try {
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsNull()) documents.push_back(document);
    }
  } catch (const YAML::Exception& error) {
    const std::string_view line = lines.at(std::min<size_t>(error.mark.line, lines.size() - 1));
    throw InputError(
        "{}:{}: not valid YAML ({}) at '{}'. Check the brackets and the line endings, and use "
        "plain spaces, not tabs or no-break spaces.",
        source, error.mark.line + 1, error.msg, line.substr(0, 60));
  }
  if (documents.empty()) return YAML::Node(YAML::NodeType::Map);
  if (documents.size() > 1) {
    throw InputError("{}:{}: a second YAML document starts here. Remove the --- line above it.",
                     source, documents[1].Mark().line + 1);
  }
  if (!documents[0].IsMap()) {
    throw InputError("{}:{}: expected `key: value` lines, with a space after the colon.", source,
                     documents[0].Mark().line + 1);
  }
  return documents[0];
}

}  // namespace boxwright
