#pragma once

#include "core/files.h"

namespace boxwright::cli {

// Nothing is ever written among a user's data.
void refuse_inside(const fs::path& out, const fs::path& input_folder);

void refuse_existing(const fs::path& file, bool overwrite);

}  // namespace boxwright::cli
