#pragma once

#include "export/export.h"

namespace boxwright::exporting {

// One image's part of a complete export's outputs, in that image's pixels.
std::vector<Detection> read_detections(const NamedTensors& outputs, int64_t image,
                                       std::span<const Class> classes, Size size);

}  // namespace boxwright::exporting
