#pragma once

#include <span>

#include "data/dataset.h"

namespace boxwright {

// By class name. The first one's ids stay, and new names come after them. Where some have a train
// split, the images of those without splits join it.
Dataset merge(std::vector<Dataset> all);

// `renamings` are each "OLD=NEW". Dropping comes second, and so goes by the new names.
void edit_classes(Dataset& dataset, std::span<const std::string> renamings,
                  std::span<const std::string> dropped);

}  // namespace boxwright
