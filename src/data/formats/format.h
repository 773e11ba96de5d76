#pragma once

#include <optional>
#include <span>

#include "data/dataset.h"
#include "data/file_tree.h"
#include "data/problems.h"

namespace boxwright {

// What a DATA argument points at.
struct Location {
  FileTree tree;
  std::optional<std::string> annotation;  // The file in the tree that was named, or a pattern.
  bool needs_images = true;
  std::vector<Class> label_map;  // Empty if there is none.
  bool needs_outlines = false;   // If not, a reader may leave them out.

  // The named files, or else all.
  FileTree candidates() const;
  std::vector<std::string> annotations(std::initializer_list<std::string_view> extensions) const;
};

// A reader gives each image the size that its annotation states, or none. Checks against the image
// files come afterwards, and are the same for every format.
struct Format {
  const char* name;
  const char* title;
  Task task;
  bool (*recognises)(const Location&);
  Dataset (*read)(const Location&, Problems&);
  bool has_relative_boxes = false;  // From 0 to 1.
};

extern const Format kCocoFormat;
extern const Format kVocFormat;
extern const Format kCvatFormat;
extern const Format kLabelmeFormat;
extern const Format kTfRecordFormat;
extern const Format kTfRecordClassFormat;
extern const Format kCsvFormat;
extern const Format kYoloFormat;
extern const Format kClassFolderFormat;

// In the order in which they are tried, which is the richest first.
std::span<const Format* const> all_formats();

}  // namespace boxwright
