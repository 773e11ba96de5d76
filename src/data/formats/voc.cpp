#include <algorithm>
#include <pugixml.hpp>
#include <set>

#include "core/error.h"
#include "core/log.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/classes.h"
#include "data/formats/format.h"
#include "data/image_finder.h"

namespace boxwright {
namespace {

struct Annotation {
  Image image;
  std::vector<std::string> names;  // Of each object's class.
};

pugi::xml_node child_named(pugi::xml_node parent, std::string_view name) {
  return parent.find_child([&](pugi::xml_node child) { return lowercase(child.name()) == name; });
}

class VocFile {
 public:
  explicit VocFile(const std::string& file) : file_(file), text_(read_file(file)) {
    const pugi::xml_parse_result result = document_.load_buffer(text_.data(), text_.size());
    if (!result) {
      throw InputError("{}: not valid XML ({}). Export it again.", place(result.offset),
                       result.description());
    }
  }

  // Empty for XML of another kind.
  std::optional<Annotation> read() const {
    const pugi::xml_node root = child_named(document_, "annotation");
    if (!root) return std::nullopt;
    Annotation annotation;
    annotation.image.file = trim(child_named(root, "filename").text().get());
    annotation.image.size = {stated_side(root, "width"), stated_side(root, "height")};
    for (const pugi::xml_node object : root.children()) {
      if (lowercase(object.name()) != "object") continue;
      annotation.names.emplace_back(text(object, "name"));
      const pugi::xml_node edges = required(object, "bndbox");
      const auto [left, right] = std::minmax({number(edges, "xmin"), number(edges, "xmax")});
      const auto [top, bottom] = std::minmax({number(edges, "ymin"), number(edges, "ymax")});
      const Box box = Box::from_corners(left, top, right, bottom);
      const std::string difficult = lowercase(trim(child_named(object, "difficult").text().get()));
      annotation.image.objects.push_back(
          {box, box.area(), 0, false,
           difficult == "true" || parse_number(difficult).value_or(0) != 0});
    }
    return annotation;
  }

 private:
  std::string place(ptrdiff_t offset) const {
    const std::string_view before = std::string_view(text_).substr(0, offset);
    return std::format("{}:{}", file_, std::ranges::count(before, '\n') + 1);
  }

  pugi::xml_node required(pugi::xml_node parent, std::string_view name) const {
    const pugi::xml_node child = child_named(parent, name);
    if (!child.first_child()) {
      throw InputError("{}: <{}> has no <{}>. Add it, or remove the object.",
                       place(parent.offset_debug()), parent.name(), name);
    }
    return child;
  }

  std::string_view text(pugi::xml_node parent, std::string_view name) const {
    return trim(required(parent, name).text().get());
  }

  double number(pugi::xml_node parent, std::string_view name) const {
    const auto value = parse_number(text(parent, name));
    if (!value) {
      throw InputError("{}: <{}> is '{}'. Write a number, such as 12.5.",
                       place(required(parent, name).offset_debug()), name, text(parent, name));
    }
    return *value;
  }

  static int stated_side(pugi::xml_node root, std::string_view name) {
    const auto value = parse_number(child_named(child_named(root, "size"), name).text().get());
    return static_cast<int>(std::clamp(value.value_or(0), 0.0, 1e9));
  }

  std::string file_;
  std::string text_;
  pugi::xml_document document_;
};

// The splits that ImageSets/Main lists, by the folder that holds ImageSets and the image's stem.
class SplitLists {
 public:
  explicit SplitLists(const FileTree& tree) {
    for (const std::string& file : tree.with_extension({".txt"})) {
      const std::string folder = lowercase(folder_of(file));
      const size_t start = folder.rfind("imagesets/");
      const char* split = split_of_word(stem_of(file));
      if (start == std::string::npos || split == nullptr) continue;
      if (!folder.ends_with("imagesets/main/") && !folder.ends_with("imagesets/")) continue;
      auto& listed = by_folder_[file.substr(0, start)];
      const std::string text = read_text(tree.path_of(file));
      for (const std::string_view line : split_lines(text)) {
        if (!line.empty()) listed[lowercase(file_name_of(line))].insert(split);
      }
    }
  }

  std::set<std::string> splits_of(const std::string& annotation, const std::string& image) const {
    for (const auto& [folder, listed] : by_folder_) {
      if (!annotation.starts_with(folder)) continue;
      auto found = listed.find(lowercase(stem_of(annotation)));
      if (found == listed.end()) found = listed.find(lowercase(file_name_of(image)));
      std::set<std::string> splits =
          found == listed.end() ? std::set<std::string>() : found->second;
      if (splits.contains(kTrain) || splits.contains(kVal)) splits.erase(kAll);  // `trainval`.
      return splits;
    }
    return {split_of_path(folder_of(annotation))};
  }

 private:
  std::map<std::string, std::unordered_map<std::string, std::set<std::string>>> by_folder_;
};

// A tool names the annotation after its image; the name inside goes stale when files are renamed.
std::string find_image(const ImageFinder& finder, const FileTree& tree, const std::string& file,
                       const std::string& stated) {
  const std::string split = split_of_path(folder_of(file));
  const std::string extension = fs::path(stated).extension().string();
  const std::string own_name =
      std::format("{}{}", stem_of(file), extension.empty() ? ".jpg" : extension);
  auto found = finder.find(own_name, file, split);
  if (!found && !stated.empty()) found = finder.find(stated, file, split);
  if (!found) {
    throw InputError("{}: its image is nowhere in {}. Put it there, or remove this file.",
                     tree.path_of(file), tree.root);
  }
  return tree.path_of(*found);
}

Dataset read(const Location& location) {
  const FileTree& tree = location.tree;
  const std::vector<std::string> files = location.annotations({".xml"});
  const ImageFinder finder(tree);
  const SplitLists lists(tree);
  std::vector<std::optional<Annotation>> annotations(files.size());
  parallel_for_each(files.size(),
                    [&](size_t i) { annotations[i] = VocFile(tree.path_of(files[i])).read(); });

  Dataset dataset;
  ClassTable classes;
  std::vector<std::string> unlisted;
  for (size_t i = 0; i < files.size(); ++i) {
    std::optional<Annotation>& annotation = annotations[i];
    if (!annotation) continue;
    Image& image = annotation->image;
    const std::set<std::string> splits = lists.splits_of(files[i], image.file);
    if (splits.empty()) {
      unlisted.push_back(files[i]);
      continue;
    }
    image.file = find_image(finder, tree, files[i], image.file);
    for (size_t k = 0; k < image.objects.size(); ++k) {
      image.objects[k].label = classes.label_of(annotation->names[k]);
    }
    for (const std::string& split : splits) dataset.splits[split].push_back(image);
  }
  if (!unlisted.empty()) {
    note("Passed over {} that no list in ImageSets names: {}",
         count_of(unlisted.size(), "annotation"), join(unlisted, 3));
  }
  classes.finish(dataset);
  return dataset;
}

bool recognises(const Location& location) {
  return std::ranges::any_of(location.annotations({".xml"}), [&](const std::string& file) {
    std::string start = lowercase(read_file(location.tree.path_of(file), 1024));
    std::erase(start, '\0');  // UTF-16.
    return start.find("<annotation>") != std::string::npos ||
           start.find("<annotation ") != std::string::npos;
  });
}

}  // namespace

const Format kVocFormat{"voc", "Pascal VOC", Task::detection, recognises, read};

}  // namespace boxwright
