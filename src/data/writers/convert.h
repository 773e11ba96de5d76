#pragma once

#include "data/writers/writer.h"

namespace boxwright {

// Writes the images and their labels into a new folder, and says what the format cannot hold.
void convert(Dataset dataset, const Writer& writer, const fs::path& folder);

}  // namespace boxwright
