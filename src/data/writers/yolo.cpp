#include <yaml-cpp/yaml.h>

#include "data/file_tree.h"
#include "data/writers/writer.h"

namespace boxwright {

void write_yolo(const Labels& labels, const fs::path& folder) {
  create_folder(folder / "labels");
  for (const Image& image : labels.images) {
    std::string rows;
    for (const Object& object : image.objects) {
      const Box share = object.box.scaled(1.0 / image.size.width, 1.0 / image.size.height);
      rows +=
          std::format("{} {:.7f} {:.7f} {:.7f} {:.7f}\n", object.label, share.x + share.width / 2,
                      share.y + share.height / 2, share.width, share.height);
    }
    write_file(folder / "labels" / std::format("{}.txt", stem_of(image.file)), rows);
  }

  YAML::Emitter yaml;
  yaml << YAML::Comment(labels.origin) << YAML::BeginMap << "train" << "images" << "names"
       << YAML::BeginMap;
  std::string names;
  for (int label = 0; const Class& item : labels.classes) {
    yaml << label++ << YAML::DoubleQuoted << item.name;
    names += item.name + '\n';
  }
  yaml << YAML::EndMap << YAML::EndMap << YAML::Newline;
  write_file(folder / "data.yaml", yaml.c_str());
  write_file(folder / "classes.txt", names);
}

}  // namespace boxwright
