#include "data/source.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/class_edits.h"
#include "data/classes.h"
#include "data/formats/label_map.h"
#include "data/image_checks.h"
#include "data/unpack.h"

namespace boxwright {
namespace {

Location locate(const fs::path& path, bool needs_images) {
  if (fs::is_directory(path)) return {FileTree::list(path), std::nullopt, needs_images};
  fs::path folder = fs::absolute(path).lexically_normal().parent_path();
  fs::path file = path.filename();
  if (!fs::exists(path)) {
    const auto is_match = [&](const std::string& name) { return matches(name, file); };
    if (file.string().find_first_of("*?[") != std::string::npos && fs::is_directory(folder)) {
      FileTree tree = FileTree::list(folder);
      if (std::ranges::any_of(tree.files, is_match)) return {std::move(tree), file, needs_images};
    }
    throw InputError("There is no data set at {}. Check the path.", path);
  }
  if (is_archive(path)) return locate(unpacked(path), needs_images);
  if (!needs_images && extension_of(path) == ".json") return {{folder, {file}}, file, needs_images};
  if (lowercase(folder.filename().string()) == "annotations") {
    file = folder.filename() / file;
    folder = folder.parent_path();
  }
  return {FileTree::list(folder), file.string(), needs_images};
}

std::vector<Class> find_label_map(const FileTree& tree, const Format* format) {
  std::vector<Class> map;
  if (format == &kCocoFormat || format == &kYoloFormat) return map;  // They have their own ids.
  try {
    for (const std::string& file : tree.with_extension({".pbtxt"})) {
      const std::string start = read_file(tree.path_of(file), 4096);
      const auto words = split(start, " \t\r\n{:<\xEF\xBB\xBF");
      if (std::ranges::count(words, "item") == 0) continue;
      const std::vector<Class> found = read_label_map(tree.path_of(file));
      if (!map.empty() && found != map)
        throw InputError("{} has several label maps. Choose one with --label-map.", tree.root);
      map = found;
    }
  } catch (const InputError& error) {
    if (format == &kTfRecordFormat || format == &kTfRecordClassFormat) throw;
    note("No label map is used. {}", error.what());
    map.clear();
  }
  return map;
}

// 0 if it cannot be read so.
size_t count_images(const Format& format, const Location& location) {
  Problems ignored;
  size_t count = 0;
  ignored.attempt(kBadAnnotation, "", [&] {
    for (const auto& [name, images] : format.read(location, ignored).splits) count += images.size();
  });
  return count;
}

// As when trainval.json lies beside train.json and val.json.
void drop_repeats_of_named_splits(Dataset& dataset) {
  if (dataset.splits.size() == 1 || !dataset.splits.contains(kAll)) return;
  Images rest = std::move(dataset.splits.extract(kAll).mapped());
  std::unordered_set<std::string_view> named;
  for (const auto& [name, images] : dataset.splits) {
    for (const Image& image : images) named.insert(image.file);
  }
  const size_t repeats =
      std::erase_if(rest, [&](const Image& image) { return named.contains(image.file); });
  if (repeats > 0)
    note("Passed over a second annotation of {} in the named splits.", count_of(repeats, "image"));
  if (!rest.empty()) dataset.splits[kAll] = std::move(rest);
}

void check_each_image_once(const Location& location, const Dataset& dataset, Problems& problems) {
  std::unordered_set<std::string_view> used;
  for (const auto& [name, images] : dataset.splits) {
    std::unordered_set<std::string_view> in_split;
    for (const Image& image : images) {
      if (in_split.insert(image.file).second) continue;
      problems.add(kBadAnnotation, image.file,
                   formatted("{} has two annotations in the {} split. Remove one, or give the "
                             "path of the annotation file to use.",
                             image.file, name));
    }
    used.merge(in_split);
  }
  if (location.annotation) return;
  for (const std::string& image : location.tree.images()) {
    const std::string file = location.tree.path_of(image);
    if (!used.contains(file))
      problems.add(kUnlabelledImage, file, file + " has no annotation, and is skipped.");
  }
}

}  // namespace

void DataOptions::describe(Schema& schema) {
  std::vector<std::string> formats{"auto"};
  for (const Format* one : all_formats()) {
    if (formats.back() != one->name) formats.emplace_back(one->name);
  }
  schema.field("path", path, "The data set, or a list of them to merge");
  schema.field("val", val, "A separate data set for validation");
  schema.choice("format", format, formats, "The format of the labels");
  schema.field("label_map", label_map,
               "A label_map.pbtxt, which gives ids to names, and names to ids");
  schema.field("rename", rename, "Classes to rename or merge, each as OLD=NEW");
  schema.field("drop", drop, "Classes to leave out");
  schema.choice("crowds", crowds, {"ignore", "train"},
                "Whether crowd regions are ignored, or count as objects");
  schema.field("holdout", holdout, "Share of images held out when there is no validation split")
      .between(0.001, 0.9);
  schema.field("splits", has_splits,
               "Whether the names of files and folders divide the data into splits");
  schema.field("val_every", val_every, "Only one validation image in so many is scored")
      .at_least(1);
  schema.field("cache_mb", cache_mb, "Memory for decoded training images, in MB")
      .at_least(0)
      .execution_only();
}

DataOptions DataOptions::for_val() const {
  DataOptions options = *this;
  options.path = val;
  options.format = "auto";
  return options;
}

Source::Source(DataOptions options, Use use) : options_(std::move(options)) {
  for (const std::string& path : lines_of(options_.path)) {
    Part& part = parts_.emplace_back(Part{path, locate(path, use == Use::with_images)});
    part.choose_format(options_.format);
    part.location.label_map = options_.label_map.empty()
                                  ? find_label_map(part.location.tree, part.format)
                                  : read_label_map(options_.label_map);
    if (part.format->task != task())
      throw InputError("{} is labelled for {}, and {} for {}. Train on them apart.", parts_[0].path,
                       name_of(task()), path, name_of(part.format->task));
  }
  if (parts_.empty()) throw InputError("Name a data set.");
}

// The richest format counts, unless it is a stray file beside another that labels far more.
void Source::Part::choose_format(const std::string& wanted) {
  for (const Format* other : all_formats()) {
    const bool is_often_stray = format == &kCsvFormat || format == &kLabelmeFormat;
    const bool is_last_resort =
        other == &kClassFolderFormat && format != nullptr && !is_often_stray;
    if ((wanted != "auto" && wanted != other->name) || is_last_resort ||
        !other->recognises(location))
      continue;
    if (format == nullptr) {
      format = other;
      continue;
    }
    const bool labels_far_more =
        count_images(*other, location) > 2 * count_images(*format, location);
    if (labels_far_more && other->task != format->task) {
      throw InputError(
          "{} has a few labels as {}, and far more as {}. Choose with --format {} or --format {}.",
          path, format->title, other->title, format->name, other->name);
    }
    passed_over.emplace_back(labels_far_more ? std::exchange(format, other)->name : other->name);
  }
  if (format != nullptr) return;
  throw InputError("Found no labels at {}. Expected {}.", path,
                   wanted != "auto"
                       ? "the format " + wanted
                       : "COCO, CVAT, labelme, Pascal VOC, YOLO, TFRecord or CSV files, or a "
                         "folder of images for each of two or more classes");
}

Dataset Source::Part::read(Problems& problems) const {
  Dataset dataset = format->read(location, problems);
  std::erase_if(dataset.splits, [](const auto& split) { return split.second.empty(); });
  if (dataset.splits.empty() || dataset.classes.empty()) {
    problems.settle();
    throw InputError("{} has no labelled images as {}. Check the path.", path, format->title);
  }
  note("Reading {} as {}", path, format->title);
  if (!passed_over.empty())
    note("Passed over its labels in {}; --format chooses.", join(passed_over));
  drop_repeats_of_named_splits(dataset);
  dataset.format = format->name;
  // Records hold their images, so the folder that named ones lie in is no part of the data set.
  const bool is_whole_file = location.annotation && dataset.format == kTfRecordFormat.name;
  dataset.folders.push_back(is_whole_file ? location.tree.path_of(*location.annotation)
                                          : location.tree.root.string());
  // COCO and YOLO have a label map only where one was asked for.
  const bool takes_ids = !dataset.has_own_ids || format == &kCocoFormat || format == &kYoloFormat;
  if (takes_ids && !location.label_map.empty()) {
    adopt_ids(dataset.classes, location.label_map);
    dataset.has_own_ids = true;
  }
  if (location.needs_images || format != &kCocoFormat) {
    check_each_image_once(location, dataset, problems);
    check_against_image_files(dataset, format->has_relative_boxes, problems);
  }
  return dataset;
}

Source& Source::with_outlines() {
  for (Part& part : parts_) part.location.needs_outlines = true;
  return *this;
}

Source Source::for_val() const {
  Source other(options_.for_val());
  return parts_[0].location.needs_outlines ? other.with_outlines() : other;
}

Dataset Source::read(Problems& problems) const {
  std::vector<Dataset> all;
  all.reserve(parts_.size());
  for (const Part& part : parts_) {
    auto& splits = all.emplace_back(part.read(problems)).splits;
    if (options_.has_splits) continue;
    for (auto& [name, images] : std::exchange(splits, {}))
      std::ranges::move(images, std::back_inserter(splits[kAll]));
  }
  Dataset dataset = merge(std::move(all));
  const ClassEdits edits(options_.rename, options_.drop);
  edits.apply(dataset);
  // With a separate validation set, a name need be in only one of the two.
  if (options_.val.empty()) edits.check(dataset.names_as_read);
  for (auto& [name, images] : dataset.splits) {
    for (Image& image : images) {
      for (Object& object : image.objects) {
        if (options_.crowds == DataOptions::Crowds::train) object.crowd = false;
        if (!parts_[0].location.needs_outlines) object.outline = nullptr;
      }
    }
  }
  return dataset;
}

Dataset Source::read() const {
  Problems problems;
  Dataset dataset = read(problems);
  problems.settle();
  return dataset;
}

}  // namespace boxwright
