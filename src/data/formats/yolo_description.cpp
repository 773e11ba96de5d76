#include "data/formats/yolo_description.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "data/formats/yolo_yaml.h"
#include "data/image_finder.h"

namespace boxwright {
namespace {

// labelImg writes a list into each folder, and adds to its end as new classes appear.
std::map<int64_t, std::string> names_from_lists(const FileTree& tree) {
  std::vector<std::string> longest;
  std::string longest_file;
  for (const std::string& file : tree.with_extension({".txt", ".names", ".labels"})) {
    if (extension_of(file) == ".txt" && lowercase(stem_of(file)) != "classes") continue;
    const std::string text = read_text(tree.path_of(file));
    std::vector<std::string> names;
    for (const std::string_view line : split_lines(text)) {
      if (!line.empty()) names.emplace_back(line);
    }
    const auto [own_end, other_end] = std::ranges::mismatch(names, longest);
    if (own_end != names.end() && other_end != longest.end()) {
      throw InputError(
          "{} and {} number the classes differently. Renumber one's labels, or use it apart, as "
          "with --val.",
          tree.path_of(longest_file), tree.path_of(file));
    }
    if (own_end != names.end()) std::tie(longest, longest_file) = std::pair(names, file);
  }
  std::map<int64_t, std::string> by_id;
  for (const std::string& name : longest) by_id.emplace(std::ssize(by_id), name);
  return by_id;
}

// Darknet's train.txt and the like.
void add_splits_by_list(YoloDescription& description) {
  std::set<std::string> image_stems;
  for (const std::string& image : description.tree.images()) image_stems.emplace(stem_of(image));
  for (const std::string& file : description.tree.with_extension({".txt"})) {
    const char* split = split_of_word(stem_of(file));
    if (split == nullptr || image_stems.contains(std::string(stem_of(file)))) continue;
    std::ranges::copy(read_image_list(description.tree, file),
                      std::back_inserter(description.images[split]));
  }
}

// Splits that the description leaves out, but whose folders are there.
void add_splits_by_folder(YoloDescription& description) {
  std::erase_if(description.images, [](const auto& split) { return split.second.empty(); });
  const auto listed = description.images;
  std::set<std::string_view> taken;
  for (const auto& [name, images] : listed) taken.insert(images.begin(), images.end());
  for (const std::string& image : description.tree.images()) {
    const std::string split = split_of_path(folder_of(image));
    if (listed.contains(split) || taken.contains(image)) continue;
    if (listed.empty() || split != kAll) description.images[split].push_back(image);
  }
}

}  // namespace

std::vector<std::string> read_image_list(const FileTree& tree, const std::string& list) {
  const ImageFinder finder(tree);
  const std::string split = split_of_path(list);
  const std::string text = read_text(tree.path_of(list));
  std::vector<std::string> images;
  for (int number = 0; const std::string_view line : split_lines(text)) {
    ++number;
    if (line.empty()) continue;
    const auto found = finder.find(line, list, split);
    if (!found) {
      throw InputError("{}:{}: the image '{}' is nowhere in {}. Put it there, or remove the line.",
                       tree.path_of(list), number, line, tree.root);
    }
    images.push_back(*found);
  }
  return images;
}

YoloDescription describe_yolo(const Location& location) {
  YoloDescription description{location.tree};
  if (const auto yaml = find_yolo_yaml(location)) {
    read_yolo_yaml(*yaml, description);
  } else {
    description.names = names_from_lists(location.tree);
    add_splits_by_list(description);
  }
  add_splits_by_folder(description);
  return description;
}

}  // namespace boxwright
