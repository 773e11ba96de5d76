#include "core/log.h"

#include <iostream>

#include "core/text.h"

namespace boxwright {
namespace {

bool is_muted = false;

}  // namespace

void mute_notes() { is_muted = true; }

bool notes_are_muted() { return is_muted; }

void log_line(std::string_view message) { std::cerr << printable(message) + '\n'; }

}  // namespace boxwright
