// "CVAT for images 1.1": one XML file, with an <image> for each.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "data/formats/collector.h"

#include "data/formats/xml_file.h"
#include "data/image_file.h"

namespace boxwright {
namespace {

std::vector<double> numbers_of(const XmlFile& xml, pugi::xml_node shape, const char* name) {
  std::vector<double> numbers;
  for (const std::string_view text : split(xml.text(shape, name), ",; \t\r\n")) {
    const std::optional<double> number = parse_number(text);
    if (!number)
      throw InputError("{}: '{}' in {} is not a number. Correct it.", xml.place(shape), text, name);
    numbers.push_back(*number);
  }
  return numbers;
}

Outline read_polygon(const XmlFile& xml, pugi::xml_node shape) {
  Polygon points = numbers_of(xml, shape, "points");
  if (points.size() % 2 != 0)
    throw InputError("{}: points must be like 1.5,2;30,4. Correct them.", xml.place(shape));
  return {{std::move(points)}};
}

Outline read_mask(const XmlFile& xml, pugi::xml_node shape) {
  std::vector<int64_t> lengths;
  for (const double length : numbers_of(xml, shape, "rle"))
    lengths.push_back(std::llround(std::clamp(length, -1.0, kMostPixels)));
  // CVAT's runs go along the rows, so they are those of the transposed mask.
  const Size turned = stated_size(xml.number(shape, "height"), xml.number(shape, "width"));
  const auto mask = Mask::from_lengths(turned, lengths);
  if (!mask || box_of(turned).area() > kMostPixels)
    throw InputError("{}: rle does not fit the mask's size. Export it again.", xml.place(shape));
  return Outline::of_patch(mask_of(pixels_of(*mask).t()), xml.number(shape, "left"),
                           xml.number(shape, "top"));
}

// False for a shape without an inside.
bool add_shape(const XmlFile& xml, pugi::xml_node shape, Annotation& annotation) {
  const std::string kind = lowercase(shape.name());
  const auto number = [&](const char* name) { return xml.number(shape, name); };
  const auto add = [&](const auto& form) { annotation.add(xml.text(shape, "label"), form); };
  const double angle = value_named(shape, "rotation").empty() ? 0 : number("rotation");
  if (kind == "box") {
    const Box box =
        bounds_of(std::array{number("xtl"), number("ytl"), number("xbr"), number("ybr")});
    angle == 0 ? add(box) : add(Outline::of_box(box, angle));
  } else if (kind == "ellipse") {
    add(Outline::of_ellipse({number("cx") - number("rx"), number("cy") - number("ry"),
                             2 * number("rx"), 2 * number("ry")},
                            angle));
  } else if (kind == "mask" || kind == "polygon") {
    add(kind == "mask" ? read_mask(xml, shape) : read_polygon(xml, shape));
  } else {
    return false;
  }
  return true;
}

void read_export(const FileTree& tree, const std::string& file, Collector& collector,
                 Problems& problems) {
  const XmlFile xml(tree.path_of(file));
  const pugi::xml_node root = child_named(xml.document(), "annotations");
  if (const pugi::xml_node track = child_named(root, "track"))
    throw InputError("{}: this is CVAT for video. Export it as \"CVAT for images\".",
                     xml.place(track));
  for (const pugi::xml_node node : root.children()) {
    if (lowercase(node.name()) != "image") continue;
    Annotation annotation{{std::string(xml.text(node, "name")),
                           {},
                           stated_size(XmlFile::number_or_zero(node, "width"),
                                       XmlFile::number_or_zero(node, "height"))}};
    const char* subset = split_of_word(value_named(node, "subset"));
    const std::string split = subset != nullptr ? subset : split_of_path(file);
    collector.find_listed(annotation.image, file, split);
    for (const pugi::xml_node shape : node.children()) {
      if (shape.type() != pugi::node_element) continue;
      if (!add_shape(xml, shape, annotation)) {
        problems.add(kSkippedShape, tree.path_of(file),
                     formatted("{}: a {} on {} has no inside.", tree.path_of(file), shape.name(),
                               xml.text(node, "name")));
      }
    }
    collector.add(std::move(annotation), split);
  }
}

std::vector<std::string> cvat_files(const Location& location) {
  constexpr size_t kMostFiles = 100;  // More are a file for each image, which is another format.
  std::vector<std::string> files = location.annotations({".xml"});
  const bool are_many = files.size() > kMostFiles;
  std::erase_if(files, [&](const std::string& file) {
    return (are_many && stem_of(file) != "annotations") ||
           !starts_with_element(location.tree.path_of(file), "annotations");
  });
  return files;
}

Dataset read(const Location& location, Problems& problems) {
  Collector collector(location, problems);
  for (const std::string& file : cvat_files(location))
    read_export(location.tree, file, collector, problems);
  return collector.finish();
}

bool recognises(const Location& location) { return !cvat_files(location).empty(); }

}  // namespace

const Format kCvatFormat{"cvat", "CVAT XML", Task::detection, recognises, read};

}  // namespace boxwright
