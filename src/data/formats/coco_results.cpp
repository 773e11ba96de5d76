#include "data/formats/coco_results.h"

#include <set>

#include <absl/container/flat_hash_map.h>

#include "core/log.h"
#include "core/parallel.h"
#include "core/prefetcher.h"
#include "core/text.h"
#include "data/file_tree.h"
#include "data/formats/coco_segmentation.h"
#include "data/formats/json_reader.h"

namespace boxwright {
namespace {

// Finds the truth's images and classes by what a results file calls them.
class Catalogue {
 public:
  Catalogue(std::span<const Image> images, std::span<const Class> classes) {
    for (size_t i = 0; i < images.size(); ++i) {
      const std::optional<int64_t>& own_id = images[i].id;
      const auto id = own_id ? own_id : parse_integer(stem_of(images[i].file));
      if (id) add_key(by_id_, std::to_string(*id), i);
      add_key(by_name_, stem_of(images[i].file), i);
      add_key(by_name_, file_name_of(images[i].file), i);
    }
    for (int label = 0; const Class& item : classes) labels_.emplace(item.id, label++);
  }

  size_t image_of(const std::string& key, bool is_text, const JsonReader& json) const {
    const ImageIndex& index = is_text && by_name_.contains(key) ? by_name_ : by_id_;
    const auto image = index.find(key);
    if (image == index.end() || image->second == kSeveral) {
      json.fail(formatted("the image_id {} matches {} of the truth. Check --truth and --split.",
                          key, image == index.end() ? "no image" : "several images"));
    }
    return image->second;
  }

  std::optional<int> label_of(int64_t category) const {
    const auto label = labels_.find(category);
    return label != labels_.end() ? std::optional(label->second) : std::nullopt;
  }

 private:
  using ImageIndex = absl::flat_hash_map<std::string, size_t>;
  static constexpr size_t kSeveral = std::numeric_limits<size_t>::max();

  static void add_key(ImageIndex& index, std::string_view key, size_t image) {
    const auto [entry, is_new] = index.emplace(key, image);
    if (entry->second != image) entry->second = kSeveral;
  }

  ImageIndex by_id_;
  ImageIndex by_name_;
  absl::flat_hash_map<int64_t, int> labels_;
};

struct Record {
  std::string image;
  bool is_text = false;
  std::optional<int64_t> category;
  std::optional<Box> box;
  std::optional<double> score;
  std::string_view segmentation;

  void set(std::string_view key, JsonReader::Value value, const JsonReader& json) {
    if (key == "image_id") {
      is_text = value.is_string();
      image = JsonReader::key(value);
    }
    if (key == "category_id") category = json.integer(value);
    if (key == "bbox") box = json.box(value);
    if (key == "score") score = json.number(value);
    if (key == "segmentation") segmentation = value.raw_json();
  }
};

Mask mask_in(std::string_view segmentation, Size image, const JsonReader& json) {
  std::optional<Outline> outline = parse_segmentation(segmentation);
  if (!outline) json.fail("its segmentation is neither polygons nor RLE. Correct it.");
  if (outline->patches.empty()) return outline->mask(image);
  Mask& mask = outline->patches[0].mask;
  if (mask.size != image) {
    json.fail(formatted(
        "its mask is {} x {}, but its image is {} x {}. Write masks at their images' size.",
        mask.size.width, mask.size.height, image.width, image.height));
  }
  return std::move(mask);
}

void add_mask(const Record& record, const Image& image, const JsonReader& json,
              Detection& detection) {
  Mask mask = mask_in(record.segmentation, image.size, json);
  detection.area = record.box ? record.box->area() : mask.area();
  // Pixels are most of the memory, and are only ever compared with an object of the same class.
  if (std::ranges::count(image.objects, detection.label, &Object::label) > 0)
    detection.mask = std::move(mask);
}

// What one piece of the file holds.
struct Findings {
  std::vector<size_t> images;  // One for each detection.
  std::vector<Detection> detections;
  std::set<int64_t> unknown_categories;
};

Findings read_piece(JsonPiece piece, const fs::path& file, std::span<const Image> images,
                    const Catalogue& catalogue, bool with_masks) {
  JsonReader json(file);
  Findings found;
  Record record;
  const auto field = [&](std::string_view key, JsonReader::Value value) {
    record.set(key, value, json);
  };
  const auto add = [&] {
    const Record whole = std::exchange(record, {});
    const bool has_shape = !whole.segmentation.empty() || (whole.box && !with_masks);
    if (whole.image.empty() || !whole.category || !has_shape || !whole.score) {
      json.fail(formatted("needs an image_id, a category_id, a {} and a score. Add what it lacks.",
                          with_masks ? "segmentation" : "bbox"));
    }
    const size_t image = catalogue.image_of(whole.image, whole.is_text, json);
    const std::optional<int> label = catalogue.label_of(*whole.category);
    if (!label) {
      found.unknown_categories.insert(*whole.category);
      return;
    }
    found.images.push_back(image);
    Detection& detection =
        found.detections.emplace_back(whole.box.value_or(Box()), *whole.score, *label);
    if (with_masks) {
      add_mask(whole, images[image], json, detection);
    } else if (!whole.box) {
      const Mask mask = mask_in(whole.segmentation, images[image].size, json);
      detection.area = mask.area();
      detection.box = mask.bounds();
    }
  };
  json.read_piece(std::move(piece),
                  [&](JsonReader::Value list) { json.each_record(list, "results", field, add); });
  return found;
}

// An image's detections usually lie together, and so take one allocation.
void move_to_images(Findings& found, std::span<Prediction> predictions) {
  for (size_t first = 0, last = 0; first < found.images.size(); first = last) {
    while (last < found.images.size() && found.images[last] == found.images[first]) ++last;
    const auto run = std::span(found.detections).subspan(first, last - first);
    std::vector<Detection>& own = predictions[found.images[first]].detections;
    own.insert(own.end(), std::move_iterator(run.begin()), std::move_iterator(run.end()));
  }
}

}  // namespace

std::vector<Prediction> read_coco_results(const fs::path& file, std::span<const Image> images,
                                          std::span<const Class> classes, bool with_masks) {
  const Catalogue catalogue(images, classes);
  JsonPieces pieces(file);
  Prefetcher<Findings> readers(thread_limit(), [&]() -> Prefetcher<Findings>::Task {
    std::optional<JsonPiece> next = pieces.next();
    if (!next) return {};
    return [&, piece = std::move(*next)]() mutable {
      return read_piece(std::move(piece), file, images, catalogue, with_masks);
    };
  });
  std::vector<Prediction> predictions(images.size());
  std::set<int64_t> unknown_categories;
  while (std::optional<Findings> found = readers.next()) {
    move_to_images(*found, predictions);
    unknown_categories.merge(found->unknown_categories);
  }
  if (!unknown_categories.empty()) {
    std::vector<std::string> ids;
    ids.reserve(unknown_categories.size());
    for (const int64_t id : unknown_categories) ids.push_back(std::to_string(id));
    note("{}: not scored, as the truth has no such category_id: {}. Do both count from {}?", file,
         join(ids), classes[0].id);
  }
  return predictions;
}

}  // namespace boxwright
