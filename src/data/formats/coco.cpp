#include <algorithm>
#include <set>

#include <absl/container/flat_hash_map.h>
#include <utility>
#include "core/log.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/formats/coco_segmentation.h"
#include "data/formats/collector.h"
#include "data/formats/json_reader.h"

namespace boxwright {
namespace {

using Value = JsonReader::Value;

// One file. Its three lists may come in any order, so references are resolved at the end.
class CocoFile {
 public:
  CocoFile(const fs::path& file, bool needs_outlines)
      : json_(file), needs_outlines_(needs_outlines) {
    json_.read([this](Value root) {
      JsonReader::each_field(root, [this](std::string_view key, Value list) {
        if (key == "images") read_images(list);
        if (key == "categories") read_categories(list);
        if (key == "annotations") read_annotations(list);
      });
    });
  }

  // Files of captions, and lists of test images, lack one of these.
  bool has_labels() const { return has_annotations_ && !categories_.empty(); }

  Images take_images(ClassTable& classes) {
    if (const auto first = std::ranges::find(is_listed_, false); first != is_listed_.end()) {
      const auto is_its_key = [&](const auto& entry) {
        return std::cmp_equal(entry.second, first - is_listed_.begin());
      };
      json_.fail(
          formatted("annotations refer to the image_id {}, which is not among the images. "
                    "Add the image or remove them.",
                    std::ranges::find_if(slot_of_image_, is_its_key)->first));
    }
    const std::vector<int> labels = labels_of_slots(classes);
    for (Image& image : images_) {
      for (Object& object : image.objects) object.label = labels[object.label];
    }
    return std::move(images_);
  }

  bool has_outlines = false;

 private:
  struct Category {
    std::optional<int64_t> id;
    std::string name;
    std::string parent;
  };

  struct Record {
    std::string image;
    std::optional<int64_t> category;
    std::optional<Box> box;
    std::optional<double> area;
    bool crowd = false;
    bool is_caption = false;
    double angle = 0;
    std::string_view
        segmentation;  // As JSON, which is most of a file and is parsed only if need be.
  };

  size_t image_slot(const std::string& key) {
    const auto [entry, is_new] = slot_of_image_.try_emplace(key, images_.size());
    if (is_new) {
      images_.emplace_back().id = parse_integer(key).value_or(std::ssize(images_));
      is_listed_.push_back(false);
    }
    return entry->second;
  }

  int side(Value value) const { return stated_size(json_.number(value), 0).width; }

  void read_images(Value list) {
    std::string id;
    Image image;
    const auto field = [&](std::string_view key, Value value) {
      if (key == "id") id = JsonReader::key(value);
      if (key == "file_name") image.file = JsonReader::key(value);
      if (key == "width") image.size.width = side(value);
      if (key == "height") image.size.height = side(value);
    };
    json_.each_record(list, "images", field, [&] {
      if (id.empty()) json_.fail("has no id. Give each image its own.");
      const size_t slot = image_slot(id);
      if (is_listed_[slot]) json_.fail(formatted("repeats the id {}. Give each its own.", id));
      is_listed_[slot] = true;
      images_[slot].file = std::exchange(image.file, {});
      images_[slot].size = std::exchange(image.size, {});
      id.clear();
    });
  }

  void read_categories(Value list) {
    Category category;
    const auto field = [&](std::string_view key, Value value) {
      if (key == "id") category.id = json_.integer(value);
      if (key == "name") category.name = JsonReader::key(value);
      if (key == "supercategory") category.parent = JsonReader::key(value);
    };
    json_.each_record(list, "categories", field, [&] {
      if (!category.id || category.name.empty()) json_.fail("needs an id and a name. Add them.");
      if (!category_ids_.insert(*category.id).second)
        json_.fail("repeats an id. Give each its own.");
      categories_.push_back(std::exchange(category, {}));
    });
  }

  // CVAT writes a rotated box as it was before it turned.
  double angle_in(Value attributes) const {
    double angle = 0;
    if (attributes.type() != simdjson::ondemand::json_type::object) return angle;
    JsonReader::each_field(attributes, [&](std::string_view key, Value value) {
      if (key == "rotation" && value.type() == simdjson::ondemand::json_type::number)
        angle = json_.number(value);
    });
    return angle;
  }

  void read_annotations(Value list) {
    has_annotations_ = true;
    Record record;
    const auto field = [&](std::string_view key, Value value) {
      if (key == "image_id") record.image = JsonReader::key(value);
      if (key == "category_id") record.category = json_.integer(value);
      if (key == "bbox") record.box = json_.box(value);
      if (key == "area") record.area = json_.number(value);
      if (key == "iscrowd") record.crowd = json_.flag(value);
      if (key == "caption") record.is_caption = true;
      if (key == "segmentation") record.segmentation = value.raw_json();
      if (key == "attributes") record.angle = angle_in(value);
    };
    json_.each_record(list, "annotations", field, [&] { add(std::exchange(record, {})); });
  }

  void add(Record record) {
    if (record.is_caption && !record.box) return;
    const Box stated = record.box.value_or(Box());
    const bool has_segmentation =
        record.segmentation.find_first_of("0123456789") != std::string_view::npos;
    std::shared_ptr<Outline> outline;
    if (has_segmentation && (needs_outlines_ || stated.empty())) {
      std::optional<Outline> parsed = parse_segmentation(record.segmentation);
      if (!parsed) json_.fail("its segmentation is neither polygons nor RLE. Correct it.");
      outline = std::make_shared<Outline>(std::move(*parsed));
      if (stated.empty()) record.box = outline->bounds();
    } else if (!has_segmentation && !stated.empty() && record.angle != 0) {
      outline = std::make_shared<Outline>(Outline::of_box(stated, record.angle));
      record.box = outline->bounds();
    }
    has_outlines = has_outlines || has_segmentation || outline;
    if (record.image.empty() || !record.category || !record.box) {
      json_.fail("needs an image_id, a category_id and a bbox. Add what it lacks.");
    }
    const int slot = slot_of_category_.try_emplace(*record.category, std::ssize(slot_of_category_))
                         .first->second;
    images_[image_slot(record.image)].objects.push_back(
        {*record.box, record.area.value_or(record.box->area()), slot, record.crowd, false,
         std::move(outline)});
  }

  std::vector<int> labels_of_slots(ClassTable& classes) const {
    std::vector<int> labels(slot_of_category_.size(), -1);
    for (const Category& category : categories_) {
      const auto slot = slot_of_category_.find(category.id.value_or(0));
      if (slot != slot_of_category_.end()) {
        labels[slot->second] = classes.label_of(category.name, category.id);
      } else if (!is_parent_of_the_rest(category)) {
        classes.label_of(category.name, category.id);
      }
    }
    for (const auto& [id, slot] : slot_of_category_) {
      if (labels[slot] >= 0) continue;
      json_.fail(
          formatted("annotations use the category_id {}, which is not among the "
                    "categories. Add it there.",
                    id));
    }
    return labels;
  }

  // Roboflow writes such a category, which is no class.
  bool is_parent_of_the_rest(const Category& category) const {
    return categories_.size() > 1 && std::ranges::all_of(categories_, [&](const Category& other) {
             return &other == &category || other.parent == category.name;
           });
  }

  JsonReader json_;
  bool needs_outlines_;
  Images images_;
  std::vector<bool> is_listed_;
  absl::flat_hash_map<std::string, size_t> slot_of_image_;
  std::unordered_map<int64_t, int> slot_of_category_;
  std::vector<Category> categories_;
  std::set<int64_t> category_ids_;
  bool has_annotations_ = false;
};

std::vector<std::string> coco_files(const Location& location) {
  std::vector<std::string> files = location.annotations({".json"});
  if (location.annotation) return files;
  std::erase_if(files, [&](const std::string& file) {
    const std::string start = read_file(location.tree.path_of(file), size_t{64} << 10U);
    return start.find("\"image_id\"") == std::string::npos &&
           start.find("\"file_name\"") == std::string::npos &&
           start.find("\"categories\"") == std::string::npos;
  });
  // A list is a file of results.
  std::erase_if(files, [&](const std::string& file) {
    return trim(read_file(location.tree.path_of(file), 64)).starts_with('[');
  });
  return files;
}

// COCO itself keeps keypoints, captions and stuff for the same images beside the instances.
std::vector<std::string> prefer_instances(const std::vector<std::string>& files) {
  const auto has_instances = [](std::string_view file) {
    return file_name_of(file).starts_with("instances");
  };
  std::set<std::string> covered;
  for (const std::string& file : files) {
    if (has_instances(file)) covered.insert(split_of_path(file));
  }
  std::vector<std::string> kept;
  std::vector<std::string> others;
  for (const std::string& file : files) {
    (has_instances(file) || !covered.contains(split_of_path(file)) ? kept : others).push_back(file);
  }
  if (!others.empty()) note("Passed over {}, for the files of instances.", join(others, 4));
  return kept;
}

Dataset read(const Location& location, Problems& problems) {
  Collector collector(location, problems);
  Dataset& dataset = collector.dataset;
  for (const std::string& file : prefer_instances(coco_files(location))) {
    CocoFile coco(location.tree.path_of(file), location.needs_outlines);
    if (!coco.has_labels()) {
      note("Passed over {}, which lacks annotations or categories.", file);
      continue;
    }
    const std::string split = split_of_path(file);
    Images images = coco.take_images(collector.classes);
    if (location.needs_images)
      parallel_for_each(images.size(),
                        [&](size_t i) { collector.find_listed(images[i], file, split); });
    std::ranges::move(images, std::back_inserter(dataset.splits[split]));
    dataset.has_outlines |= coco.has_outlines;
  }
  for (auto& [name, images] : dataset.splits) std::ranges::stable_sort(images, {}, &Image::id);
  return collector.finish();
}

bool recognises(const Location& location) { return !coco_files(location).empty(); }

}  // namespace

const Format kCocoFormat{"coco", "COCO", Task::detection, recognises, read};

}  // namespace boxwright
