#include "data/file_tree.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "data/dataset.h"

namespace boxwright {
namespace {

bool is_litter(std::string_view name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir";
}

// `open_folders` are those above this one, which a link may lead back to.
void add_files(const fs::path& folder, const std::string& prefix, std::set<fs::path>& open_folders,
               std::vector<std::string>& files) {
  std::error_code error;
  fs::directory_iterator entries(folder, error);
  if (error) throw InputError("Cannot list {}: {}. Check the path.", folder, error.message());
  const auto [place, is_new] = open_folders.insert(fs::canonical(folder));
  if (!is_new) return;
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename().string();
    if (is_litter(name)) continue;
    if (entry.is_directory(error)) {
      add_files(entry.path(), prefix + name + '/', open_folders, files);
    } else {
      files.push_back(prefix + name);
    }
  }
  open_folders.erase(place);
}

}  // namespace

FileTree FileTree::list(const fs::path& root) {
  FileTree tree{root, {}};
  std::set<fs::path> open_folders;
  add_files(root, "", open_folders, tree.files);
  std::ranges::sort(tree.files);
  return tree;
}

void FileTree::include(const fs::path& folder) {
  const auto holds_it = [&](const fs::path& known) { return is_within(folder, known); };
  if (holds_it(root) || std::ranges::any_of(outside, holds_it)) return;
  outside.push_back(folder);
  std::set<fs::path> open_folders{fs::canonical(root)};
  add_files(folder, fs::relative(folder, root).string() + '/', open_folders, files);
  std::ranges::sort(files);
  files.erase(std::ranges::unique(files).begin(), files.end());
}

std::vector<std::string> FileTree::with_extension(
    std::initializer_list<std::string_view> any) const {
  std::vector<std::string> found;
  std::ranges::copy_if(files, std::back_inserter(found),
                       [&](std::string_view file) { return has_extension(file, any); });
  return found;
}

std::vector<std::string> FileTree::images() const {
  std::vector<std::string> found;
  std::ranges::copy_if(files, std::back_inserter(found), is_image);
  return found;
}

bool has_extension(std::string_view path, std::initializer_list<std::string_view> any) {
  return std::ranges::count(any, lowercase(file_name_of(path).substr(stem_of(path).size()))) > 0;
}

bool is_image(std::string_view path) {
  return has_extension(path, {".jpg", ".jpeg", ".jfif", ".jpe", ".mpo", ".png", ".bmp", ".webp",
                              ".tif", ".tiff", ".gif", ".avif", ".jp2", ".pgm", ".ppm"});
}

bool is_video(std::string_view path) {
  return has_extension(path, {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg",
                              ".ts", ".mts", ".wmv", ".flv", ".3gp"});
}

std::string_view file_name_of(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

std::string_view stem_of(std::string_view path) {
  const std::string_view name = file_name_of(path);
  return name.substr(0, name.rfind('.'));
}

std::string_view folder_of(std::string_view path) {
  return path.substr(0, path.size() - file_name_of(path).size());
}

const char* split_of_word(std::string_view word) {
  constexpr auto kWords =
      std::to_array<std::pair<std::string_view, const char*>>({{"train", kTrain},
                                                               {"training", kTrain},
                                                               {"val", kVal},
                                                               {"valid", kVal},
                                                               {"validation", kVal},
                                                               {"eval", kVal},
                                                               {"test", kTest},
                                                               {"testing", kTest},
                                                               {"trainval", kAll}});
  const std::string letters = lowercase(word.substr(0, word.find_last_not_of("0123456789") + 1));
  const auto* found =
      std::ranges::find(kWords, letters, [](const auto& pair) { return pair.first; });
  return found == kWords.end() ? nullptr : found->second;
}

std::string split_of_path(std::string_view path) {
  std::pair<int, std::string> best{0, kAll};
  for (const std::string_view part : split(path, "/\\")) {
    std::set<std::string> named;
    for (const std::string_view word : split(part, "_-. ")) {
      if (const char* name = split_of_word(word)) named.insert(name);
    }
    const bool is_file = part.end() == path.end();
    const int weight = is_file || split_of_word(part) != nullptr ? 2 : 1;
    // "train_val" names neither.
    if (named.size() == 1 && weight >= best.first) best = {weight, *named.begin()};
  }
  return best.second;
}

}  // namespace boxwright
