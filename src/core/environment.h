#pragma once

#include "core/files.h"

namespace boxwright {

// An empty variable counts as unset.
std::string variable(const char* name, const std::string& otherwise = "");
fs::path folder_variable(const char* name, const fs::path& otherwise);

// How many processes mpirun or srun started, this one included.
int ranks_launched();

inline fs::path user_cache_folder() { return folder_variable("XDG_CACHE_HOME", "~/.cache"); }

}  // namespace boxwright
