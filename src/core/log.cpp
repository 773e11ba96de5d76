#include "core/log.h"

#include <iostream>

#include "core/text.h"

namespace boxwright {

void log_line(std::string_view message) { std::cerr << printable(message) + '\n'; }

}  // namespace boxwright
