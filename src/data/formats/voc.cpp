#include <algorithm>
#include <set>

#include "core/log.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/formats/collector.h"
#include "data/formats/xml_file.h"

namespace boxwright {
namespace {

// Empty for XML of another kind.
std::optional<Annotation> read_annotation(const std::string& file) {
  const XmlFile xml(file);
  const pugi::xml_node root = child_named(xml.document(), "annotation");
  if (!root) return std::nullopt;
  const pugi::xml_node size = child_named(root, "size");
  Annotation annotation{{std::string(value_named(root, "filename")),
                         {},
                         stated_size(XmlFile::number_or_zero(size, "width"),
                                     XmlFile::number_or_zero(size, "height"))}};
  for (const pugi::xml_node object : root.children()) {
    if (lowercase(object.name()) != "object") continue;
    const pugi::xml_node inner = child_named(object, "bndbox");
    const pugi::xml_node edges = inner.empty() ? object : inner;
    const Box box = bounds_of(std::array{xml.number(edges, "xmin"), xml.number(edges, "ymin"),
                                         xml.number(edges, "xmax"), xml.number(edges, "ymax")});
    annotation.add(xml.text(object, "name"), box);
    annotation.image.objects.back().difficult =
        lowercase(value_named(object, "difficult")) == "true" ||
        XmlFile::number_or_zero(object, "difficult") != 0;
  }
  return annotation;
}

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

Dataset read(const Location& location, Problems& problems) {
  const FileTree& tree = location.tree;
  const std::vector<std::string> files = location.annotations({".xml"});
  const SplitLists lists(tree);
  std::vector<std::optional<Annotation>> annotations(files.size());
  parallel_for_each(files.size(), [&](size_t i) {
    const std::string file = tree.path_of(files[i]);
    problems.attempt(kBadAnnotation, file, [&] { annotations[i] = read_annotation(file); });
  });

  Collector collector(location, problems);
  std::vector<std::string> unlisted;
  for (size_t i = 0; i < files.size(); ++i) {
    std::optional<Annotation>& annotation = annotations[i];
    if (!annotation) continue;
    const std::set<std::string> splits = lists.splits_of(files[i], annotation->image.file);
    if (splits.empty()) {
      unlisted.push_back(files[i]);
      continue;
    }
    collector.find_namesake(annotation->image, files[i]);
    for (const std::string& split : splits) collector.add(*annotation, split);
  }
  if (!unlisted.empty()) {
    note("Passed over {} that no list in ImageSets names: {}",
         count_of(unlisted.size(), "annotation"), join(unlisted, 3));
  }
  return collector.finish();
}

bool recognises(const Location& location) {
  return std::ranges::any_of(location.annotations({".xml"}), [&](const std::string& file) {
    return starts_with_element(location.tree.path_of(file), "annotation");
  });
}

}  // namespace

const Format kVocFormat{"voc", "Pascal VOC", Task::detection, recognises, read};

}  // namespace boxwright
