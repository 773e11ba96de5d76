#pragma once

#include <string_view>

#include "core/format.h"

namespace boxwright {

// Writes a message to standard error, with control characters in users' text made harmless.
void log_line(std::string_view message);

// From here on notes are dropped, as another process gives the same.
void mute_notes();
bool notes_are_muted();

template <class... Args>
void note(std::format_string<const Args&...> pattern, const Args&... arguments) {
  if (!notes_are_muted()) log_line(formatted(pattern, arguments...));
}

}  // namespace boxwright
