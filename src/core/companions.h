#pragma once

#include <optional>

#include "core/files.h"

namespace boxwright {

// A file that was installed with the libraries, in their folder `boxwright`.
std::optional<fs::path> find_companion(const char* name);

// That file, or else the name alone, for PATH to resolve.
inline std::string program_named(const char* name) { return find_companion(name).value_or(name); }

}  // namespace boxwright
