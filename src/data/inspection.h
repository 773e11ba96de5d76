#pragma once

// The checks that look at a data set as a whole.

#include <span>

#include "data/canvas.h"
#include "data/dataset.h"
#include "data/problems.h"

namespace boxwright {

struct ClassCount {
  size_t examples = 0;  // Objects other than crowds, or classified images.
  size_t crowds = 0;
};

std::vector<ClassCount> count_classes(Task task, const Images& images, size_t classes);

// Such a class could never be learnt.
void check_wholly_crowd(std::span<const ClassCount> counts, std::span<const Class> classes,
                        Problems& problems);

// Decodes every image. Finds those in two splits, classes that are rare or absent, and objects
// that are too small to see on the canvas.
void inspect(const Dataset& dataset, const Canvas& canvas, Problems& problems);

// The split that training would use. A set of only validation and test images lacks it.
std::string training_split_name(const Dataset& dataset);

}  // namespace boxwright
