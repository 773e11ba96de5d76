#include <pugixml.hpp>
#include <sstream>

#include "core/format.h"
#include "core/text.h"
#include "data/file_tree.h"
#include "data/writers/writer.h"

namespace boxwright {
namespace {

void add(pugi::xml_node parent, const char* name, const auto& value) {
  parent.append_child(name).text() = formatted("{}", value).c_str();
}

std::string annotation_of(const Image& image, const Dataset& dataset, const std::string& origin) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("annotation");
  add(root, "folder", "JPEGImages");
  add(root, "filename", file_name_of(image.file));
  add(root.append_child("source"), "annotation", origin);
  const pugi::xml_node size = root.append_child("size");
  add(size, "width", image.size.width);
  add(size, "height", image.size.height);
  add(size, "depth", 3);
  for (const Object& object : image.objects) {
    pugi::xml_node node = root.append_child("object");
    add(node, "name", dataset.classes[object.label].name);
    add(node, "truncated", 0);
    add(node, "difficult", object.difficult ? 1 : 0);
    const pugi::xml_node edges = node.append_child("bndbox");
    add(edges, "xmin", rounded(object.box.x, 3));
    add(edges, "ymin", rounded(object.box.y, 3));
    add(edges, "xmax", rounded(object.box.right(), 3));
    add(edges, "ymax", rounded(object.box.bottom(), 3));
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace

void write_voc(const Dataset& dataset, const std::string& origin, const fs::path& folder) {
  create_folder(folder / "Annotations");
  create_folder(folder / "ImageSets/Main");
  for (const auto& [split, images] : dataset.splits) {
    std::string stems;
    for (const Image& image : images) {
      const std::string stem(stem_of(image.file));
      write_file(folder / "Annotations" / (stem + ".xml"), annotation_of(image, dataset, origin));
      stems += stem + '\n';
    }

    write_file(folder / formatted("ImageSets/Main/{}.txt", split == kAll ? "default" : split),
               stems);
  }

  // Without it, CVAT assumes VOC's own twenty classes.
  std::string names = "# label:color_rgb:parts:actions\n";
  for (const Class& item : dataset.classes) names += item.name + ":::\n";
  write_file(folder / "labelmap.txt", names);
}

}  // namespace boxwright
