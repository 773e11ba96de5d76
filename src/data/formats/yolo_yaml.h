#pragma once

#include "data/formats/yolo_description.h"

namespace boxwright {

// The YAML file that was named, or else the one in the tree that lists class names.
std::optional<std::string> find_yolo_yaml(const Location& location);

// `file` is relative to the description's tree.
void read_yolo_yaml(const std::string& file, YoloDescription& description);

}  // namespace boxwright
