#pragma once

#include "core/files.h"
#include "data/dataset.h"

namespace boxwright {

// A label_map.pbtxt's classes, without "background". A display name counts over a name.
std::vector<Class> read_label_map(const fs::path& file);
std::string to_label_map(const std::vector<Class>& classes);

}  // namespace boxwright
