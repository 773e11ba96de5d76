#pragma once

#include "data/formats/format.h"

namespace boxwright {

// What a YOLO set's data.yaml says or, without one, what its folders and classes.txt show.
struct YoloDescription {
  std::optional<std::string> yaml;
  std::map<int64_t, std::string> names;                    // Empty if the set names no classes.
  std::map<std::string, std::vector<std::string>> images;  // By split, relative to the tree.
  bool has_keypoints = false;
};

std::optional<std::string> find_yolo_yaml(const Location& location);
YoloDescription describe_yolo(const Location& location);

}  // namespace boxwright
