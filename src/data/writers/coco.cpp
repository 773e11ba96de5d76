#include "core/text.h"
#include "data/writers/coco_records.h"
#include "data/writers/writer.h"

namespace boxwright {

Json coco_record(const Json& image_id, int64_t category_id, const Box& box) {
  const auto pixels = [](double value) { return rounded(value, 3); };
  return {{"image_id", image_id},
          {"category_id", category_id},
          {"bbox", {pixels(box.x), pixels(box.y), pixels(box.width), pixels(box.height)}}};
}

void write_coco(const Labels& labels, const fs::path& folder) {
  create_folder(folder / "annotations");
  Draft file(folder / "annotations/instances_default.json");
  file.append(R"({"licenses":[],"info":)" + to_line({{"description", labels.origin}}));

  file.append(R"(,"categories":)");
  JsonList categories(file);
  for (const Class& item : labels.classes)
    categories.add({{"id", item.id}, {"name", item.name}, {"supercategory", ""}});
  categories.close();

  file.append(R"(,"images":)");
  JsonList images(file);
  for (const Image& image : labels.images) {
    images.add({{"id", images.size() + 1},
                {"file_name", image.file},
                {"width", image.size.width},
                {"height", image.size.height}});
  }
  images.close();

  file.append(R"(,"annotations":)");
  JsonList annotations(file);
  for (size_t i = 0; i < labels.images.size(); ++i) {
    for (const Object& object : labels.images[i].objects) {
      Json record = coco_record(i + 1, labels.classes[object.label].id, object.box);
      record.update({{"id", annotations.size() + 1},
                     {"area", rounded(object.area, 3)},
                     {"iscrowd", object.crowd ? 1 : 0},
                     {"segmentation", Json::array()}});
      annotations.add(record);
    }
  }
  annotations.close();
  file.append("}\n");
  file.publish();
}

}  // namespace boxwright
