#pragma once

#include <optional>
#include <string_view>

#include "data/image_file.h"

namespace boxwright {

// From the start of a JPEG or a PNG, or a whole WebP. Empty for other formats, or if the bytes end
// too soon.
std::optional<ImageHeader> parse_image_header(std::string_view bytes);

}  // namespace boxwright
