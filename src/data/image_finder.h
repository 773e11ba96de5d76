#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include "data/file_tree.h"

namespace boxwright {

// Finds the image that an annotation means. Paths inside annotations are often another machine's,
// so it goes by the longest ending of the path that the tree has, whatever the extension.
class ImageFinder {
 public:
  explicit ImageFinder(const FileTree& tree);

  // `annotation` and the result are relative to the tree, and `split` is the annotation's. Throws
  // if two images fit equally well.
  std::optional<std::string> find(std::string_view as_written, std::string_view annotation,
                                  const std::string& split) const;

 private:
  struct Entry {
    std::string file;
    std::string split;
  };

  std::vector<std::string> keys_to_try(std::string_view as_written,
                                       std::string_view annotation) const;

  fs::path root_;
  std::vector<Entry> entries_;
  std::unordered_multimap<std::string, size_t> by_ending_;  // A whole path starts with '/'.
  std::set<std::string> folder_names_;
  std::set<std::string> splits_;
};

}  // namespace boxwright
