// "CVAT for images 1.1": one XML file, with an <image> for each.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "data/formats/collector.h"
#include "data/formats/shapes.h"
#include "data/formats/xml_file.h"

namespace boxwright {
namespace {

Box bounds_of_polygon(const XmlFile& xml, pugi::xml_node shape) {
  std::vector<double> points;
  for (const std::string_view text : split(xml.text(shape, "points"), ",; \t\r\n"))
    points.push_back(parse_number(text).value_or(NAN));
  if (points.size() % 2 != 0 ||
      std::ranges::any_of(points, [](double value) { return std::isnan(value); }))
    throw InputError("{}: points must be like 1.5,2;30,4. Correct them.", xml.place(shape));
  return bounds_of_points(points);
}

// Empty for a shape without an inside.
std::optional<Box> bounds_of(const XmlFile& xml, pugi::xml_node shape) {
  const std::string kind = lowercase(shape.name());
  const auto number = [&](const char* name) { return xml.number(shape, name); };
  const double angle = value_named(shape, "rotation").empty() ? 0 : number("rotation");
  if (kind == "box") {
    const std::array corners{number("xtl"), number("ytl"), number("xbr"), number("ybr")};
    return bounds_of_turned_box(bounds_of_points(corners), angle);
  }
  if (kind == "ellipse") {
    return bounds_of_ellipse({number("cx") - number("rx"), number("cy") - number("ry"),
                              2 * number("rx"), 2 * number("ry")},
                             angle);
  }
  if (kind == "mask") return Box{number("left"), number("top"), number("width"), number("height")};
  if (kind == "polygon") return bounds_of_polygon(xml, shape);
  return std::nullopt;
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
      if (const auto box = bounds_of(xml, shape)) {
        annotation.add(xml.text(shape, "label"), *box);
        collector.dataset.has_outlines |= lowercase(shape.name()) != "box";
      } else {
        problems.add(kSkippedShape, tree.path_of(file),
                     std::format("{}: a {} on {} has no inside.", tree.path_of(file), shape.name(),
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
