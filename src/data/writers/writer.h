#pragma once

#include <span>

#include "core/files.h"
#include "data/dataset.h"

namespace boxwright {

// Labels to write for images that are already in place. An image's `file` is its name in the
// writer's image folder, and no two have the same stem.
struct Labels {
  std::span<const Class> classes;
  std::span<const Image> images;
  std::string origin;  // Who or what made them, in a sentence.
};

struct Writer {
  const char* name;
  const char* image_folder;
  void (*write)(const Labels& labels, const fs::path& folder);
};

void write_coco(const Labels& labels, const fs::path& folder);
void write_voc(const Labels& labels, const fs::path& folder);
void write_yolo(const Labels& labels, const fs::path& folder);

inline constexpr Writer kWriters[]{{"coco", "images", write_coco},
                                   {"voc", "JPEGImages", write_voc},
                                   {"yolo", "images", write_yolo}};

}  // namespace boxwright
