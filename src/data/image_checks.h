#pragma once

#include "data/dataset.h"

namespace boxwright {

// Reads each image's header, and puts its boxes in the upright image's pixels. Boxes are clipped to
// the image; those left empty are dropped. Both are counted in a note.
void check_against_image_files(Dataset& dataset, bool has_relative_boxes);

}  // namespace boxwright
