#include "front/completion.h"

#include <absl/strings/str_join.h>

#include "core/format.h"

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

std::string completion_script(std::span<const Continuation> continuations,
                              std::span<const std::string> models) {
  std::string cases;
  for (const auto& [command, subcommands, flags] : continuations) {
    cases += formatted("    '{} '{}) names='{}' flags='{}' ;;\n", command,
                       subcommands.empty() ? "*" : "", absl::StrJoin(subcommands, " "),
                       absl::StrJoin(flags, " "));
  }
  return formatted(kScript, cases, absl::StrJoin(models, " "));
}

}  // namespace boxwright::cli
