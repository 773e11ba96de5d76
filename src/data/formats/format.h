#pragma once

#include <optional>
#include <span>

#include "data/dataset.h"
#include "data/file_tree.h"

namespace boxwright {

// What a DATA argument points at.
struct Location {
  FileTree tree;
  std::optional<std::string> annotation;  // The file in the tree that was named, if one was.
  bool needs_images = true;

  // The named file if it has one of the extensions, otherwise all such files.
  std::vector<std::string> annotations(std::initializer_list<std::string_view> extensions) const;
};

// A reader gives each image the size that its annotation states, or none. Checks against the image
// files come afterwards, and are the same for every format.
struct Format {
  const char* name;
  const char* title;
  Task task;
  bool (*recognises)(const Location&);
  Dataset (*read)(const Location&);
  bool has_relative_boxes = false;  // From 0 to 1.
};

extern const Format kCocoFormat;
extern const Format kVocFormat;
extern const Format kYoloFormat;
extern const Format kClassFolderFormat;

// In the order in which they are tried.
std::span<const Format* const> all_formats();

}  // namespace boxwright
