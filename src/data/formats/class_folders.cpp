#include <algorithm>
#include <array>
#include <set>

#include "core/text.h"
#include "data/classes.h"
#include "data/formats/format.h"

namespace boxwright {
namespace {

struct FiledImage {
  std::string file;
  std::string split;
  std::string name;
};

// An archive often unpacks into one folder that holds all the rest.
size_t wrapper_length(const std::vector<std::string>& sorted_files) {
  if (sorted_files.empty()) return 0;
  const std::string& first = sorted_files.front();
  const auto shared_end = std::ranges::mismatch(first, sorted_files.back()).in1;
  return folder_of({first.begin(), shared_end}).size();
}

// Folders with such names belong to a set in some other format, or to one without labels.
bool is_structural(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"images", "img", "imgs", "jpegimages", "labels", "masks", "annotations"});
  return std::ranges::find(kNames, lowercase(name)) != kNames.end();
}

// Each image's class is the folder that starts at `start` in its path.
std::vector<FiledImage> file_by_folder(const std::vector<std::string>& files, size_t start,
                                       const std::string& split_name) {
  std::vector<FiledImage> images;
  for (const std::string& file : files) {
    const auto folders = split(folder_of(file).substr(start), "/");
    if (!folders.empty()) images.push_back({file, split_name, std::string(folders[0])});
  }
  return images;
}

// Images lie at [split/]class/.../image. Those in no class's folder are left out.
std::vector<FiledImage> filed_images(const FileTree& tree) {
  const std::vector<std::string> files = tree.images();
  const size_t start = wrapper_length(files);
  const auto folders_of = [&](const std::string& file) {
    return split(folder_of(file).substr(start), "/");
  };
  // "train" may also be a class, beside "bus" and "car". Then its images lie directly in it.
  const bool has_splits = std::ranges::any_of(files, [&](const std::string& file) {
    const auto folders = folders_of(file);
    return folders.size() > 1 && split_of_path(folders[0]) != kAll;
  });
  if (!has_splits) return file_by_folder(files, start, kAll);

  std::map<std::string_view, std::vector<std::string>> by_top_folder;
  for (const std::string& file : files) {
    if (const auto folders = folders_of(file); !folders.empty())
      by_top_folder[folders[0]].push_back(file);
  }
  std::vector<FiledImage> images;
  for (const auto& [top, inside] : by_top_folder) {
    // A split may have a wrapper too. But a lone folder with the images right in it is a class.
    const size_t inside_start = start + top.size() + 1;
    const std::string_view wrapper = std::string_view(inside[0]).substr(0, wrapper_length(inside));
    const std::string_view last = split(wrapper, "/").back();
    const bool is_class = wrapper.size() > inside_start && folder_of(inside[0]) == wrapper &&
                          split_of_path(last) == kAll && !is_structural(last);
    std::ranges::move(file_by_folder(inside, wrapper.size() - (is_class ? last.size() + 1 : 0),
                                     split_of_path(top)),
                      std::back_inserter(images));
  }
  return images;
}

bool recognises(const Location& location) {
  if (location.annotation) return false;
  std::set<std::string> names;
  for (const FiledImage& image : filed_images(location.tree)) names.insert(image.name);
  const auto names_a_split = [](const std::string& name) { return split_of_word(name) != nullptr; };
  return names.size() > 1 && std::ranges::none_of(names, is_structural) &&
         std::ranges::count_if(names, names_a_split) < 2;
}

Dataset read(const Location& location, Problems& /*problems*/) {
  Dataset dataset{Task::classification, {}, {}};
  ClassTable classes;
  for (const FiledImage& filed : filed_images(location.tree)) {
    Image& image = dataset.splits[filed.split].emplace_back();
    image.file = location.tree.path_of(filed.file);
    image.label = classes.label_of(filed.name);
  }
  classes.finish(dataset);
  return dataset;
}

}  // namespace

const Format kClassFolderFormat{"folders", "class folders", Task::classification, recognises, read};

}  // namespace boxwright
