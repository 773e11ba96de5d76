#pragma once

#include "data/formats/format.h"

namespace boxwright {

// A DATA argument whose format is known, but which has not been read yet.
class Source {
 public:
  enum class Use : uint8_t { with_images, labels_only };

  // `format` is a format's name, or "auto".
  Source(const fs::path& path, const std::string& format, Use use = Use::with_images);

  Task task() const { return format_->task; }

  // With labels only, a COCO file is taken as written, and its images need not exist.
  Dataset read() const;

 private:
  void check_each_image_once(const Dataset& dataset) const;

  fs::path path_;
  Location location_;
  const Format* format_ = nullptr;
};

std::vector<std::string> format_names();

}  // namespace boxwright
