#include "data/formats/yolo_description.h"

#include <algorithm>
#include <set>

#include "config/yaml.h"
#include "core/error.h"
#include "core/text.h"
#include "data/image_finder.h"

namespace boxwright {
namespace {

class YamlDescription {
 public:
  YamlDescription(const FileTree& tree, const std::string& file)
      : tree_(tree), file_(file), images_(tree.images()), finder_(tree) {
    const std::string path = tree.path_of(file);
    for (const auto& entry : parse_yaml_map(read_text(path), path)) {
      const std::string key = lowercase(entry.first.Scalar());
      const char* split = split_of_word(key);
      if (!entries_.emplace(split != nullptr ? split : key, entry.second).second) {
        throw InputError("{}: {} is set twice. Remove one.", place(entry.first), key);
      }
    }
  }

  YoloDescription read() const {
    YoloDescription description{file_, names(), {}, entries_.contains("kpt_shape")};
    for (const char* split : {kTrain, kVal, kTest}) {
      const YAML::Node sources = entry(split);
      if (sources.IsScalar()) add_images(sources, description.images[split]);
      if (!sources.IsSequence()) continue;
      for (const YAML::Node& source : sources) add_images(source, description.images[split]);
    }
    return description;
  }

 private:
  YAML::Node entry(const std::string& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? YAML::Node() : found->second;
  }

  std::string place(const YAML::Node& node) const {
    return std::format("{}:{}", tree_.path_of(file_), std::max(node.Mark().line, 0) + 1);
  }

  std::map<int64_t, std::string> names() const {
    const YAML::Node list = entry("names");
    std::map<int64_t, std::string> names;
    for (const auto& item : list) {
      const auto id = list.IsMap() ? parse_integer(item.first.Scalar()) : std::ssize(names);
      const std::string name = list.IsMap() ? item.second.Scalar() : item.Scalar();
      if (!id || trim(name).empty() || !names.emplace(*id, name).second) {
        throw InputError("{}: each class under `names` needs a number of its own and a name.",
                         place(list));
      }
    }
    if (names.empty()) {
      throw InputError("{}: `names` must list the classes, as in [cat, dog].", place(list));
    }
    return names;
  }

  // Exports hold paths such as "../train/images" and "/content/pets/train/images", which are right
  // only at their end. So leading folders are dropped until the rest is found beside this file.
  void add_images(const YAML::Node& source, std::vector<std::string>& images) const {
    const std::string written = entry("path").Scalar() + '/' + source.Scalar();
    std::vector<std::string_view> parts = split(written, "/\\");
    std::erase_if(parts, [](std::string_view part) { return part == "." || part == ".."; });
    for (size_t first = 0; first <= parts.size(); ++first) {
      const bool is_whole_folder = first == parts.size();
      if (is_whole_folder && trim(source.Scalar()) != ".") break;
      std::string path(folder_of(file_));
      for (const std::string_view part : std::span(parts).subspan(first)) (path += part) += '/';
      if (add_folder(path, images)) return;
      if (!is_whole_folder && add_list(path.substr(0, path.size() - 1), images)) return;
    }
    // Roboflow names a test folder whether or not it wrote one.
    if (source.is(entry(kTest)) || source.Scalar().empty()) return;
    throw InputError("{}: there are no images at '{}' in {}. Correct the path.", place(source),
                     source.Scalar(), tree_.root);
  }

  bool add_folder(const std::string& folder, std::vector<std::string>& images) const {
    const size_t before = images.size();
    std::ranges::copy_if(images_, std::back_inserter(images),
                         [&](const std::string& image) { return image.starts_with(folder); });
    return images.size() > before;
  }

  bool add_list(const std::string& list, std::vector<std::string>& images) const {
    if (!std::ranges::binary_search(tree_.files, list)) return false;
    const std::string text = read_text(tree_.path_of(list));
    for (int number = 0; const std::string_view line : split_lines(text)) {
      ++number;
      if (line.empty()) continue;
      const auto found = finder_.find(line, list);
      if (!found) {
        throw InputError(
            "{}:{}: the image '{}' is nowhere in {}. Put it there, or remove the line.",
            tree_.path_of(list), number, line, tree_.root);
      }
      images.push_back(*found);
    }
    return true;
  }

  const FileTree& tree_;
  std::string file_;
  std::vector<std::string> images_;
  ImageFinder finder_;
  std::map<std::string, YAML::Node> entries_;
};

std::map<int64_t, std::string> names_from_list(const FileTree& tree) {
  std::map<int64_t, std::string> names;
  const std::vector<std::string> lists = tree.with_extension({".txt", ".names"});
  const auto list = std::ranges::find_if(lists, [](const std::string& file) {
    return extension_of(file) == ".names" || lowercase(stem_of(file)) == "classes";
  });
  if (list == lists.end()) return names;
  const std::string text = read_text(tree.path_of(*list));
  for (const std::string_view line : split_lines(text)) {
    if (!line.empty()) names.emplace(std::ssize(names), line);
  }
  return names;
}

// Splits that the description leaves out, but whose folders are there.
void add_splits_by_folder(const FileTree& tree, YoloDescription& description) {
  std::erase_if(description.images, [](const auto& split) { return split.second.empty(); });
  const auto listed = description.images;
  std::set<std::string_view> taken;
  for (const auto& [name, images] : listed) taken.insert(images.begin(), images.end());
  for (const std::string& image : tree.images()) {
    const std::string split = split_of_path(folder_of(image));
    if (listed.contains(split) || taken.contains(image)) continue;
    if (listed.empty() || split != kAll) description.images[split].push_back(image);
  }
}

}  // namespace

std::optional<std::string> find_yolo_yaml(const Location& location) {
  std::vector<std::string> files = location.annotations({".yaml", ".yml"});
  if (!location.annotation) {
    std::erase_if(files, [&](const std::string& file) {
      std::string text = lowercase(read_file(location.tree.path_of(file), size_t{1} << 20U));
      std::erase(text, '\0');  // UTF-16, which gets its own message.
      return text.find("names") == std::string::npos;
    });
  }
  if (files.size() > 1) {
    throw InputError("{} holds several descriptions ({}). Give the path of the one to use.",
                     location.tree.root, join(files, 4));
  }
  return files.empty() ? std::nullopt : std::optional(files[0]);
}

YoloDescription describe_yolo(const Location& location) {
  const auto yaml = find_yolo_yaml(location);
  YoloDescription description = yaml ? YamlDescription(location.tree, *yaml).read()
                                     : YoloDescription{{}, names_from_list(location.tree), {}};
  add_splits_by_folder(location.tree, description);
  return description;
}

}  // namespace boxwright
