#pragma once

#include "data/formats/format.h"

namespace boxwright {

// What a YOLO set's data.yaml says or, without one, what its lists and folders show.
struct YoloDescription {
  FileTree tree;  // With any folders outside the root that the YAML points to.
  bool has_yaml = false;
  bool has_keypoints = false;
  std::map<int64_t, std::string> names;                    // Empty if the set names no classes.
  std::map<std::string, std::vector<std::string>> images;  // By split, relative to the tree.
};

YoloDescription describe_yolo(const Location& location);

// The images in a text file that has a path on each line.
std::vector<std::string> read_image_list(const FileTree& tree, const std::string& list);

}  // namespace boxwright
