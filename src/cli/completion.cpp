#include "cli/completion.h"

#include <absl/strings/str_join.h>

#include "models/presets.h"

namespace boxwright::cli {
namespace {

constexpr std::string_view kScript =
    R"([[ -n ${{ZSH_VERSION-}} ]] && autoload -U bashcompinit && bashcompinit
_boxwright() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} names= flags=
  case "${{COMP_WORDS[*]:1:$COMP_CWORD-1}} " in
{}  esac
  [[ ${{COMP_WORDS[COMP_CWORD-1]}} == --model ]] && names='{}'
  [[ $word == -* ]] && names=$flags
  COMPREPLY=($(compgen -W "$names" -- "$word"))
}}
complete -o default -F _boxwright boxwright
)";

}  // namespace

std::string completion_script(std::span<const Continuation> continuations) {
  std::string cases;
  for (const auto& [command, subcommands, flags] : continuations) {
    cases += std::format("    '{} '{}) names='{}' flags='{}' ;;\n", command,
                         subcommands.empty() ? "*" : "", absl::StrJoin(subcommands, " "),
                         absl::StrJoin(flags, " "));
  }
  std::vector<std::string> models;
  for (const Preset& preset : all_presets()) {
    if (preset.is_listed) models.push_back(preset.name);
  }
  return std::format(kScript, cases, absl::StrJoin(models, " "));
}

}  // namespace boxwright::cli
