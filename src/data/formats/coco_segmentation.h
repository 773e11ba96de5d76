#pragma once

#include <optional>
#include <string_view>

#include "data/outline.h"

namespace boxwright {

// From the JSON of COCO's polygons, or of either form of its RLE. Empty if it is none of them.
std::optional<Outline> parse_segmentation(std::string_view json);

}  // namespace boxwright
