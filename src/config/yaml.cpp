#include "config/yaml.h"

#include <vector>

#include "core/error.h"

namespace boxwright {

YAML::Node parse_yaml_map(const std::string& text, const std::string& source) {
  constexpr size_t kMaxBytes = 4'000'000;
  if (text.size() > kMaxBytes) {
    throw InputError("{} is over the 4 MB limit for YAML. Is it the right file?", source);
  }
  std::vector<YAML::Node> documents;
  try {
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsNull()) documents.push_back(document);
    }
  } catch (const YAML::Exception& error) {
    throw InputError("{}:{}: not valid YAML ({}). Check the brackets, and indent with spaces.",
                     source, error.mark.line + 1, error.msg);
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
