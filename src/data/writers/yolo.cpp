#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include "core/format.h"
#include "data/file_tree.h"
#include "data/outline.h"
#include "data/writers/writer.h"

namespace boxwright {
namespace {

// A row holds one polygon, so several are joined by lines that go out and back.
Polygon joined(const std::vector<Polygon>& parts) {
  if (parts.size() == 1) return parts[0];
  Polygon whole;
  for (const Polygon& part : parts) {
    whole.insert(whole.end(), part.begin(), part.end());
    whole.insert(whole.end(), {part[0], part[1], whole[0], whole[1]});
  }
  return whole;
}

// Sutherland and Hodgman's clipping, at one edge of the image. `inwards` is 1 or -1.
Polygon clipped(const Polygon& polygon, size_t axis, double edge, double inwards) {
  Polygon kept;
  for (size_t i = 0; i < polygon.size(); i += 2) {
    const size_t next = (i + 2) % polygon.size();
    const double from = (polygon[i + axis] - edge) * inwards;
    const double to = (polygon[next + axis] - edge) * inwards;
    if (from >= 0) kept.insert(kept.end(), {polygon[i], polygon[i + 1]});
    if (from * to >= 0) continue;
    for (const size_t k : {0, 1})
      kept.push_back(std::lerp(polygon[i + k], polygon[next + k], from / (from - to)));
  }
  return kept;
}

std::vector<double> numbers_of(const Object& object, Size image, bool as_polygon) {
  const Box& box = object.box;
  if (!as_polygon) return {box.x + box.width / 2, box.y + box.height / 2, box.width, box.height};
  Polygon polygon = object.outline ? joined(object.outline->as_polygons()) : Polygon();
  polygon = clipped(clipped(polygon, 0, 0, 1), 0, image.width, -1);
  polygon = clipped(clipped(polygon, 1, 0, 1), 1, image.height, -1);
  return polygon.size() >= 6 ? polygon : Outline::of_box(box).polygons[0];
}

// Trainers want every row of a set to be of one kind.
std::string rows_of(const Image& image, bool as_polygons) {
  std::string rows;
  for (const Object& object : image.objects) {
    rows += std::to_string(object.label);
    for (size_t i = 0; const double pixels : numbers_of(object, image.size, as_polygons)) {
      const int side = i++ % 2 == 0 ? image.size.width : image.size.height;
      rows += formatted(" {:.7f}", std::clamp(pixels / side, 0.0, 1.0));
    }
    rows += '\n';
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
      write_file(labels / formatted("{}.txt", stem_of(image.file)),
                 rows_of(image, dataset.has_outlines));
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
