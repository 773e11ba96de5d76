#pragma once

#include <span>

#include "core/json.h"
#include "data/dataset.h"

namespace boxwright {

struct CocoIds {
  std::vector<Json> images;                     // For each file.
  std::vector<std::optional<int64_t>> classes;  // For each label, unless the truth lacks it.
};

// The truth's ids, found by name. Without it, 0042.jpg is 42 and any other file is its name.
CocoIds find_coco_ids(std::span<const std::string> files, std::span<const Class> classes,
                      const std::optional<Dataset>& truth);

class CocoResultsWriter {
 public:
  CocoResultsWriter(const fs::path& file, CocoIds ids) : ids_(std::move(ids)), file_(file) {}

  void add(size_t image, std::span<const Detection> detections);
  void finish();

 private:
  CocoIds ids_;
  Draft file_;
  JsonList list_{file_};
};

}  // namespace boxwright
