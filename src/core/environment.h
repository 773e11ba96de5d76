#pragma once

#include "core/files.h"

namespace boxwright {

// An empty variable counts as unset.
std::string variable(const char* name, const std::string& otherwise = "");
fs::path folder_variable(const char* name, const fs::path& otherwise);

inline fs::path user_cache_folder() { return folder_variable("XDG_CACHE_HOME", "~/.cache"); }

}  // namespace boxwright
