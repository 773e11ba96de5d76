#pragma once

#include "config/settings.h"
#include "data/dataset.h"
#include "weights/safetensors.h"

namespace boxwright {

// Another library's detector, in our terms.
struct ForeignModel {
  std::string title;
  Settings settings;
  std::vector<Class> classes;
  TensorFile contents;
  std::string assumptions;  // Lines on what its tensors cannot tell.
};

// torchvision's RetinaNet, SSDLite, Faster and Mask R-CNN, effdet's EfficientDet and transformers'
// D-FINE. Empty for anything else.
std::optional<ForeignModel> recognise_foreign_model(const TensorFile& contents,
                                                    const std::string& file_name);

// With the ids from `first` on. Those of COCO's published models get its names; any others, their
// numbers.
std::vector<Class> numbered_classes(int64_t first, int64_t count);
// The 80 that COCO uses, with its ids.
std::vector<Class> coco_classes();

}  // namespace boxwright
