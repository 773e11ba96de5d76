#pragma once

#include <span>

#include "data/dataset.h"

namespace boxwright {

// By class name. The first one's ids stay, and new names come after them. Where some have a train
// split, the images of those without splits join it.
Dataset merge(std::vector<Dataset> all);

// What `data.rename` and `data.drop` ask for. Dropping comes second, and so goes by the new names.
class ClassEdits {
 public:
  // Each renaming is "OLD=NEW".
  ClassEdits(std::span<const std::string> renamings, std::span<const std::string> dropped);

  // Throws at an edit of a class that is not among the names, which are those of all the data.
  void check(std::vector<std::string> names) const;
  void apply(Dataset& dataset) const;

 private:
  std::string new_name(const std::string& name) const;

  std::map<std::string, std::string> new_names_;
  std::vector<std::string> dropped_;
};

}  // namespace boxwright
