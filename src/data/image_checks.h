#pragma once

#include "data/dataset.h"
#include "data/problems.h"

namespace boxwright {

// Reads each image's header, and puts its boxes in the upright image's pixels. Boxes are clipped to
// the image, and those left empty are dropped. An image that is missing keeps its stated size.
void check_against_image_files(Dataset& dataset, bool has_relative_boxes, Problems& problems);

// A damaged image should stop a run now, not hours into it.
void check_decoding(const Images& images, Problems& problems);

}  // namespace boxwright
