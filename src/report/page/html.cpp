#include "report/page/html.h"

#include <absl/strings/str_replace.h>

#include "core/text.h"

namespace boxwright::page {

std::string as_markup(std::string_view text) {
  return absl::StrReplaceAll(
      printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

}  // namespace boxwright::page
