#include "data/writers/writer.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"

namespace boxwright {

const Writer& Writer::named(const std::string& name) {
  static constexpr std::array kWriters{
      Writer{.name = "coco",
             .write = write_coco,
             .image_folder = "images",
             .has_split_folders = true,
             .keeps_crowds = true},
      Writer{
          .name = "voc", .write = write_voc, .image_folder = "JPEGImages", .keeps_difficult = true},
      Writer{.name = "yolo",
             .write = write_yolo,
             .image_folder = "images",
             .has_split_folders = true,
             .loss_of_outlines = "holes in masks, and boxes that differ from their outlines. Each "
                                 "object is one polygon; --boxes writes boxes instead."},
      Writer{.name = "tfrecord",
             .write = write_tfrecord,
             .image_folder = nullptr,
             .keeps_crowds = true,
             .keeps_difficult = true,
             .loss_of_outlines = "the corners of polygons. Each object has a PNG mask."}};
  const auto* writer = std::ranges::find(kWriters, lowercase(name), &Writer::name);
  if (writer == kWriters.end())
    throw InputError("--to is {}. Use coco, voc, yolo or tfrecord.", name);
  return *writer;
}

fs::path Writer::folder_for(const std::string& split) const {
  return has_split_folders && split != kAll ? fs::path(image_folder) / split
                                            : fs::path(image_folder);
}

void refuse_unless_empty(const fs::path& folder) {
  if (fs::exists(folder) && !fs::is_empty(folder))
    throw InputError("{} is not empty, and may hold corrected labels. Give --out a new folder.",
                     folder);
}

}  // namespace boxwright
