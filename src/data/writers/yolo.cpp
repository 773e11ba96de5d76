#include <yaml-cpp/yaml.h>

#include "data/file_tree.h"
#include "data/writers/writer.h"

namespace boxwright {
namespace {

std::string rows_of(const Image& image) {
  std::string rows;
  for (const Object& object : image.objects) {
    const Box share = object.box.scaled(1.0 / image.size.width, 1.0 / image.size.height);
    rows += std::format("{} {:.7f} {:.7f} {:.7f} {:.7f}\n", object.label, share.x + share.width / 2,
                        share.y + share.height / 2, share.width, share.height);
  }
  return rows;
}

}  // namespace

void write_yolo(const Dataset& dataset, const std::string& origin, const fs::path& folder) {
  YAML::Emitter yaml;
  yaml << YAML::Comment(origin) << YAML::BeginMap;
  for (const auto& [split, images] : dataset.splits) {
    const std::string below = split == kAll ? "" : '/' + split;
    const fs::path labels = folder / ("labels" + below);
    create_folder(labels);
    for (const Image& image : images)
      write_file(labels / std::format("{}.txt", stem_of(image.file)), rows_of(image));
    yaml << (split == kAll ? kTrain : split) << "images" + below;
  }

  yaml << "names" << YAML::BeginMap;
  std::string names;
  for (int label = 0; const Class& item : dataset.classes) {
    yaml << label++ << YAML::DoubleQuoted << item.name;
    names += item.name + '\n';
  }
  yaml << YAML::EndMap << YAML::EndMap << YAML::Newline;
  write_file(folder / "data.yaml", yaml.c_str());
  write_file(folder / "classes.txt", names);
}

}  // namespace boxwright
