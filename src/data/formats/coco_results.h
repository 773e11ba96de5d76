#pragma once

#include <span>

#include "core/files.h"
#include "data/dataset.h"

namespace boxwright {

// A COCO results file, as a prediction for each of the images. An image_id is the image's id or its
// file's name, with or without the extension. Where images have no ids, 42 also means "0042.jpg".
// As in pycocotools, a mask's size is that of its result's bbox, if it has one. A mask is left out
// where its image has no object of its class.
std::vector<Prediction> read_coco_results(const fs::path& file, std::span<const Image> images,
                                          std::span<const Class> classes, bool with_masks);

}  // namespace boxwright
