#pragma once

#include <cstdint>

#include "core/files.h"

namespace boxwright {

// Writes a YOLO data set of coloured shapes on cluttered backgrounds, with `training_images` in
// its train split and a quarter as many in each of val and test.
void generate_scenes(const fs::path& folder, int training_images, uint64_t seed, bool as_outlines);

}  // namespace boxwright
