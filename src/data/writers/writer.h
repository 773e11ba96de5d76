#pragma once

#include "core/files.h"
#include "data/dataset.h"

namespace boxwright {

// Writes the labels of a data set whose images are already in place. No two have the same stem.
// `origin` says in a sentence who or what made the labels.
using WriteLabels = void(const Dataset& dataset, const std::string& origin, const fs::path& folder);
WriteLabels write_coco, write_voc, write_yolo, write_tfrecord;

struct Writer {
  const char* name;
  WriteLabels* write;
  const char* image_folder;  // Null if the images go inside what it writes.
  bool has_split_folders = false;
  bool keeps_crowds = false;
  bool keeps_difficult = false;
  const char* loss_of_outlines = nullptr;

  // Throws if there is none of that name.
  static const Writer& named(const std::string& name);

  fs::path folder_for(const std::string& split) const;
};

// Labels there may have been corrected by hand, so nothing ever replaces them.
void refuse_unless_empty(const fs::path& folder);

}  // namespace boxwright
