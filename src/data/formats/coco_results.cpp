#include "data/formats/coco_results.h"

#include <set>
#include <unordered_map>

#include "core/log.h"
#include "core/text.h"
#include "data/file_tree.h"
#include "data/formats/coco_segmentation.h"
#include "data/formats/json_reader.h"

namespace boxwright {
namespace {

constexpr size_t kSeveral = std::numeric_limits<size_t>::max();

using ImageIndex = std::unordered_map<std::string, size_t>;

void add_key(ImageIndex& index, std::string_view key, size_t image) {
  const auto [entry, is_new] = index.emplace(key, image);
  if (entry->second != image) entry->second = kSeveral;
}

Mask mask_in(std::string_view segmentation, Size image, const JsonReader& json) {
  const std::optional<Outline> outline = parse_segmentation(segmentation);
  if (!outline) json.fail("its segmentation is neither polygons nor RLE. Correct it.");
  for (const Patch& patch : outline->patches) {
    if (const Size size = patch.mask.size; size != image) {
      json.fail(std::format(
          "its mask is {} x {}, but its image is {} x {}. Write masks at their images' size.",
          size.width, size.height, image.width, image.height));
    }
  }
  return outline->mask(image);
}

}  // namespace

std::vector<Prediction> read_coco_results(const fs::path& file, std::span<const Image> images,
                                          std::span<const Class> classes, bool with_masks) {
  ImageIndex by_id;
  ImageIndex by_name;
  for (size_t i = 0; i < images.size(); ++i) {
    const std::optional<int64_t>& own_id = images[i].id;
    const auto id = own_id ? own_id : parse_integer(stem_of(images[i].file));
    if (id) add_key(by_id, std::to_string(*id), i);
    add_key(by_name, stem_of(images[i].file), i);
    add_key(by_name, file_name_of(images[i].file), i);
  }
  std::unordered_map<int64_t, int> labels;
  for (int label = 0; const Class& item : classes) labels.emplace(item.id, label++);

  struct Record {
    std::string image;
    bool is_text = false;
    std::optional<int64_t> category;
    std::optional<Box> box;
    std::optional<double> score;
    std::string_view segmentation;
  } record;
  JsonReader json(file);
  const auto field = [&](std::string_view key, JsonReader::Value value) {
    if (key == "image_id") {
      record.is_text = value.is_string();
      record.image = JsonReader::key(value);
    }
    if (key == "category_id") record.category = json.integer(value);
    if (key == "bbox") record.box = json.box(value);
    if (key == "score") record.score = json.number(value);
    if (key == "segmentation") record.segmentation = value.raw_json();
  };

  std::vector<Prediction> predictions(images.size());
  std::set<std::string> unknown_categories;
  const auto add = [&] {
    const Record whole = std::exchange(record, {});
    const bool has_shape = !whole.segmentation.empty() || (whole.box && !with_masks);
    if (whole.image.empty() || !whole.category || !has_shape || !whole.score) {
      json.fail(
          std::format("needs an image_id, a category_id, a {} and a score. Add what it lacks.",
                      with_masks ? "segmentation" : "bbox"));
    }
    const ImageIndex& index = whole.is_text && by_name.contains(whole.image) ? by_name : by_id;
    const auto image = index.find(whole.image);
    if (image == index.end() || image->second == kSeveral) {
      json.fail(std::format("the image_id {} matches {} of the truth. Check --truth and --split.",
                            whole.image, image == index.end() ? "no image" : "several images"));
    }
    if (const auto label = labels.find(*whole.category); label != labels.end()) {
      Detection detection{whole.box.value_or(Box()), *whole.score, label->second};
      if (with_masks || !whole.box) {
        detection.mask = mask_in(whole.segmentation, images[image->second].size, json);
        detection.area = whole.box ? whole.box->area() : detection.mask.area();
        if (!whole.box) detection.box = detection.mask.bounds();
      }
      predictions[image->second].detections.push_back(std::move(detection));
    } else {
      unknown_categories.insert(std::to_string(*whole.category));
    }
  };
  json.read([&](JsonReader::Value list) { json.each_record(list, "results", field, add); });
  if (!unknown_categories.empty()) {
    note("{}: not scored, as the truth has no such category_id: {}. Do both count from {}?", file,
         join(std::vector(unknown_categories.begin(), unknown_categories.end())), classes[0].id);
  }
  return predictions;
}

}  // namespace boxwright
