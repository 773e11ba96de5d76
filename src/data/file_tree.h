#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "core/files.h"

namespace boxwright {

// The files below a folder, without hidden files and other litter.
struct FileTree {
  fs::path root;
  std::vector<std::string> files;  // Relative to the root, and sorted.

  std::vector<fs::path> outside;  // Further folders, whose files' paths start with "../".

  static FileTree list(const fs::path& root);
  void include(const fs::path& folder);

  std::string path_of(const std::string& file) const { return (root / file).string(); }

  std::vector<std::string> with_extension(std::initializer_list<std::string_view> any) const;
  std::vector<std::string> images() const;
};

// Extensions are given in lower case, and match in any.
bool has_extension(std::string_view path, std::initializer_list<std::string_view> any);
bool is_image(std::string_view path);
bool is_video(std::string_view path);

std::string_view file_name_of(std::string_view path);
std::string_view stem_of(std::string_view path);
std::string_view folder_of(std::string_view path);

// The split that a word names ("Valid" and "val2017" name `val`), or null.
const char* split_of_word(std::string_view word);

// The split that a relative path names, as in "valid/" or "instances_train2017.json"; `all` if
// none. A file's name counts first, then a folder that is just a split's name, then one such as
// "Blood-Test-1/". Among equals the innermost counts.
std::string split_of_path(std::string_view path);

}  // namespace boxwright
