#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include "data/file_tree.h"

namespace boxwright {

// Finds the image that an annotation means. Paths inside annotations are often another machine's,
// so it goes by the name, and uses the rest only to choose between images that share one.
class ImageFinder {
 public:
  explicit ImageFinder(const FileTree& tree);

  // `annotation` and the result are relative to the tree. Throws if two images fit equally well.
  std::optional<std::string> find(std::string_view as_written, std::string_view annotation) const;

 private:
  struct Entry {
    std::string file;
    std::string split;
  };

  fs::path root_;
  std::unordered_multimap<std::string, Entry> by_stem_;
  std::set<std::string> splits_;
};

}  // namespace boxwright
