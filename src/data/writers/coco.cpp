#include <set>

#include "core/format.h"
#include "core/text.h"
#include "data/file_tree.h"
#include "data/outline.h"
#include "data/writers/coco_records.h"
#include "data/writers/writer.h"

namespace boxwright {

Json coco_record(const Json& image_id, int64_t category_id, const Box& box) {
  const auto pixels = [](double value) { return rounded(value, 3); };
  return {{"image_id", image_id},
          {"category_id", category_id},
          {"bbox", {pixels(box.x), pixels(box.y), pixels(box.width), pixels(box.height)}}};
}

Json coco_runs(const Mask& mask) {
  return {{"size", {mask.size.height, mask.size.width}},
          {"counts", compress_lengths(mask.lengths())}};
}

namespace {

// pycocotools cannot make masks of a file in which only some objects have one.
Json segmentation_of(const Object& object, Size image) {
  if (!object.outline) return Outline::of_box(object.box).polygons;
  if (!object.outline->patches.empty()) return coco_runs(object.outline->mask(image));
  std::vector<Polygon> polygons = object.outline->polygons;
  // pycocotools takes four numbers for a box.
  std::erase_if(polygons, [](const Polygon& polygon) { return polygon.size() < 6; });
  for (Polygon& polygon : polygons) {
    for (double& value : polygon) value = rounded(value, 3);
  }
  return polygons;
}

void write_split(const Images& split, const Dataset& dataset, const std::string& origin,
                 const fs::path& path) {
  const std::vector<Class>& classes = dataset.classes;
  std::set<int64_t> own_ids;
  for (const Image& image : split) {
    if (image.id) own_ids.insert(*image.id);
  }
  const auto id_of = [&](size_t i) {
    return own_ids.size() == split.size() ? split[i].id.value_or(0) : static_cast<int64_t>(i) + 1;
  };
  Draft file(path);
  file.append(R"({"licenses":[],"info":)" + to_line({{"description", origin}}));

  file.append(R"(,"categories":)");
  JsonList categories(file);
  for (const Class& item : classes)
    categories.add({{"id", item.id}, {"name", item.name}, {"supercategory", ""}});
  categories.close();

  file.append(R"(,"images":)");
  JsonList images(file);
  for (const Image& image : split) {
    images.add({{"id", id_of(images.size())},
                {"file_name", file_name_of(image.file)},
                {"width", image.size.width},
                {"height", image.size.height}});
  }
  images.close();

  file.append(R"(,"annotations":)");
  JsonList annotations(file);
  for (size_t i = 0; i < split.size(); ++i) {
    for (const Object& object : split[i].objects) {
      Json record = coco_record(id_of(i), classes[object.label].id, object.box);
      record.update({{"id", annotations.size() + 1},
                     {"area", rounded(object.area, 3)},
                     {"iscrowd", object.crowd ? 1 : 0},
                     {"segmentation", dataset.has_outlines ? segmentation_of(object, split[i].size)
                                                           : Json::array()}});
      annotations.add(record);
    }
  }
  annotations.close();
  file.append("}\n");
  file.publish();
}

}  // namespace

void write_coco(const Dataset& dataset, const std::string& origin, const fs::path& folder) {
  create_folder(folder / "annotations");
  for (const auto& [name, images] : dataset.splits)
    write_split(
        images, dataset, origin,
        folder / formatted("annotations/instances_{}.json", name == kAll ? "default" : name));
}

}  // namespace boxwright
