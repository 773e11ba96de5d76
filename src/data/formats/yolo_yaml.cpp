#include "data/formats/yolo_yaml.h"

#include <algorithm>

#include "config/yaml.h"
#include "core/error.h"
#include "core/text.h"

namespace boxwright {
namespace {

using Parts = std::vector<std::string_view>;

Parts parts_of(std::string_view path) {
  Parts parts = split(path, "/\\");
  std::erase_if(parts, [](std::string_view part) { return part == "." || part == ".."; });
  return parts;
}

std::string folder_from(std::span<const std::string_view> parts) {
  std::string path;
  for (const std::string_view part : parts) (path += part) += '/';
  return path;
}

// The folder that holds a source's labels as well as its images.
fs::path data_folder_of(const fs::path& source) {
  for (fs::path folder = source; folder.has_relative_path(); folder = folder.parent_path()) {
    if (lowercase(folder.filename().string()) == "images") return folder.parent_path();
  }
  return fs::is_directory(source) ? source : source.parent_path();
}

class YoloYaml {
 public:
  YoloYaml(const std::string& file, FileTree& tree) : tree_(tree), file_(file) {
    const std::string path = tree.path_of(file);
    for (const auto& entry : parse_yaml_map(read_text(path), path)) {
      const std::string key = lowercase(entry.first.Scalar());
      const char* split = split_of_word(key);
      if (!entries_.emplace(split != nullptr ? split : key, entry.second).second) {
        throw InputError("{}: {} is set twice. Remove one.", place(entry.first), key);
      }
    }
  }

  YAML::Node entry(const std::string& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? YAML::Node() : found->second;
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

  std::vector<std::string> images_of(const std::string& split) {
    const YAML::Node given = entry(split);
    std::vector<std::string> images;
    for (const YAML::Node& source :
         given.IsSequence() ? given.as<std::vector<YAML::Node>>() : std::vector{given}) {
      if (source.Scalar().empty()) continue;
      const std::vector<std::string> found = find_images(source.Scalar());
      // Roboflow names a test folder whether or not it wrote one.
      if (found.empty() && split != kTest) {
        throw InputError("{}: there are no images at '{}', as written or in {}. Correct the path.",
                         place(source), source.Scalar(), tree_.root);
      }
      images.insert(images.end(), found.begin(), found.end());
    }
    return images;
  }

 private:
  std::string place(const YAML::Node& node) const {
    return formatted("{}:{}", tree_.path_of(file_), std::max(node.Mark().line, 0) + 1);
  }

  // Exports hold paths such as "../train/images" and "/content/pets/train/images", which are right
  // only at their end. So a source is sought beside this file, then where it says, then beside this
  // file again without its leading folders, for as long as it still names the same split.
  std::vector<std::string> find_images(const std::string& source) {
    const std::string base = entry("path").Scalar();
    const std::string beside(folder_of(file_));
    const Parts base_parts = parts_of(base);
    const Parts parts = parts_of(source);
    std::vector<std::string> images;
    for (size_t first = 0; first <= base_parts.size() && images.empty(); ++first) {
      images = images_at(beside + folder_from(std::span(base_parts).subspan(first)) +
                         folder_from(parts));
    }

    std::error_code missing;
    const fs::path as_written = fs::canonical(tree_.root / beside / base / source, missing);
    if (images.empty() && !missing) {
      tree_.include(data_folder_of(as_written));
      images = images_at(fs::relative(as_written, tree_.root).string() + '/');
    }

    for (size_t first = 1; first < parts.size() && images.empty(); ++first) {
      const std::string rest = folder_from(std::span(parts).subspan(first));
      if (split_of_path(rest) == split_of_path(folder_from(parts)))
        images = images_at(beside + rest);
    }
    return images;
  }

  // `path` ends in '/', and may be a folder or a list.
  std::vector<std::string> images_at(const std::string& path) const {
    const std::string list = path.substr(0, path.size() - 1);
    if (std::ranges::binary_search(tree_.files, list)) return read_image_list(tree_, list);
    std::vector<std::string> images = tree_.images();
    std::erase_if(images, [&](const std::string& image) { return !image.starts_with(path); });
    return images;
  }

  FileTree& tree_;
  std::string file_;
  std::map<std::string, YAML::Node> entries_;
};

bool lists_names(const std::string& file) {
  std::string text = lowercase(read_file(file, size_t{1} << 20U));
  std::erase(text, '\0');  // UTF-16, which gets its own message.
  const Parts words = split(text, " \t\r\n:{,\"'\xEF\xBB\xBF\xFF\xFE");
  return std::ranges::find(words, "names") != words.end();
}

}  // namespace

std::optional<std::string> find_yolo_yaml(const Location& location) {
  std::vector<std::string> files = location.annotations({".yaml", ".yml"});
  if (!location.annotation) {
    std::erase_if(
        files, [&](const std::string& file) { return !lists_names(location.tree.path_of(file)); });
  }
  if (files.size() > 1) {
    throw InputError("{} holds several descriptions ({}). Give the path of the one to use.",
                     location.tree.root, join(files, 4));
  }
  return files.empty() ? std::nullopt : std::optional(files[0]);
}

void read_yolo_yaml(const std::string& file, YoloDescription& description) {
  YoloYaml yaml(file, description.tree);
  description.has_yaml = true;
  description.has_keypoints = !yaml.entry("kpt_shape").IsNull();
  description.names = yaml.names();
  for (const char* split : {kTrain, kVal, kTest}) description.images[split] = yaml.images_of(split);
}

}  // namespace boxwright
