#include <algorithm>
#include <set>

#include "core/log.h"
#include "core/text.h"
#include "data/classes.h"
#include "data/formats/format.h"
#include "data/formats/json_reader.h"
#include "data/image_finder.h"

namespace boxwright {
namespace {

using Value = JsonReader::Value;

// One file. Its three lists may come in any order, so references are resolved at the end.
class CocoFile {
 public:
  explicit CocoFile(const fs::path& file) : json_(file) {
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
    for (const auto& [key, slot] : slot_of_image_) {
      if (is_listed_[slot]) continue;
      json_.fail(
          std::format("annotations refer to the image_id {}, which is not among the images. "
                      "Add the image or remove them.",
                      key));
    }
    const std::vector<int> labels = labels_of_slots(classes);
    for (Image& image : images_) {
      for (Object& object : image.objects) object.label = labels[object.label];
    }
    return std::move(images_);
  }

 private:
  struct Category {
    std::optional<int64_t> id;
    std::string name;
    std::string parent;
  };

  size_t image_slot(const std::string& key) {
    const auto [entry, is_new] = slot_of_image_.try_emplace(key, images_.size());
    if (is_new) {
      images_.emplace_back().id = parse_integer(key).value_or(std::ssize(images_));
      is_listed_.push_back(false);
    }
    return entry->second;
  }

  int side(Value value) const {
    return static_cast<int>(std::clamp(json_.number(value), 0.0, 1e9));
  }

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
      if (is_listed_[slot]) json_.fail(std::format("repeats the id {}. Give each its own.", id));
      is_listed_[slot] = true;
      images_[slot].file = std::exchange(image.file, {});
      images_[slot].size = std::exchange(image.size, {});
      id.clear();
    });
  }

  void read_categories(Value list) {
    Category category;
    std::set<int64_t> ids;
    const auto field = [&](std::string_view key, Value value) {
      if (key == "id") category.id = json_.integer(value);
      if (key == "name") category.name = JsonReader::key(value);
      if (key == "supercategory") category.parent = JsonReader::key(value);
    };
    json_.each_record(list, "categories", field, [&] {
      if (!category.id || category.name.empty()) json_.fail("needs an id and a name. Add them.");
      if (!ids.insert(*category.id).second) json_.fail("repeats an id. Give each its own.");
      categories_.push_back(std::exchange(category, {}));
    });
  }

  void read_annotations(Value list) {
    has_annotations_ = true;
    struct Record {
      std::string image;
      std::optional<int64_t> category;
      std::optional<Box> box;
      std::optional<double> area;
      bool crowd = false;
      bool is_caption = false;
    } record;
    const auto field = [&](std::string_view key, Value value) {
      if (key == "image_id") record.image = JsonReader::key(value);
      if (key == "category_id") record.category = json_.integer(value);
      if (key == "bbox") record.box = json_.box(value);
      if (key == "area") record.area = json_.number(value);
      if (key == "iscrowd") record.crowd = json_.flag(value);
      if (key == "caption") record.is_caption = true;
    };
    json_.each_record(list, "annotations", field, [&] {
      const Record whole = std::exchange(record, {});
      if (whole.is_caption && !whole.box) return;
      if (whole.image.empty() || !whole.category || !whole.box) {
        json_.fail("needs an image_id, a category_id and a bbox. Add what it lacks.");
      }
      const int slot = slot_of_category_.try_emplace(*whole.category, std::ssize(slot_of_category_))
                           .first->second;
      images_[image_slot(whole.image)].objects.push_back(
          {*whole.box, whole.area.value_or(whole.box->area()), slot, whole.crowd});
    });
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
          std::format("annotations use the category_id {}, which is not among the "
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
  Images images_;
  std::vector<bool> is_listed_;
  std::unordered_map<std::string, size_t> slot_of_image_;
  std::unordered_map<int64_t, int> slot_of_category_;
  std::vector<Category> categories_;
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

void find_images(Images& images, const ImageFinder& finder, const FileTree& tree,
                 const std::string& annotation) {
  const std::string split = split_of_path(annotation);
  for (Image& image : images) {
    const auto found = finder.find(image.file, annotation, split);
    if (!found) {
      throw InputError("{}: the image '{}' is nowhere in {}. Put it there, or remove its entry.",
                       tree.path_of(annotation), image.file, tree.root);
    }
    image.file = tree.path_of(*found);
  }
}

Dataset read(const Location& location) {
  const ImageFinder finder(location.tree);
  Dataset dataset;
  ClassTable classes;
  for (const std::string& file : prefer_instances(coco_files(location))) {
    CocoFile coco(location.tree.path_of(file));
    if (!coco.has_labels()) {
      note("Passed over {}, which lacks annotations or categories.", file);
      continue;
    }
    Images images = coco.take_images(classes);
    if (location.needs_images) find_images(images, finder, location.tree, file);
    Images& split = dataset.splits[split_of_path(file)];
    split.insert(split.end(), std::move_iterator(images.begin()), std::move_iterator(images.end()));
  }
  for (auto& [name, images] : dataset.splits) std::ranges::stable_sort(images, {}, &Image::id);
  classes.finish(dataset);
  return dataset;
}

bool recognises(const Location& location) { return !coco_files(location).empty(); }

}  // namespace

const Format kCocoFormat{"coco", "COCO", Task::detection, recognises, read};

}  // namespace boxwright
