#include "data/source.h"

#include <algorithm>
#include <unordered_set>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/image_checks.h"

namespace boxwright {
namespace {

Location locate(const fs::path& path, bool needs_images) {
  if (fs::is_directory(path)) return {FileTree::list(path), std::nullopt, needs_images};
  if (!fs::exists(path)) throw InputError("There is no data set at {}. Check the path.", path);
  fs::path folder = fs::absolute(path).lexically_normal().parent_path();
  fs::path file = path.filename();
  if (!needs_images && extension_of(path) == ".json") return {{folder, {file}}, file, needs_images};
  if (lowercase(folder.filename().string()) == "annotations") {
    file = folder.filename() / file;
    folder = folder.parent_path();
  }
  return {FileTree::list(folder), file.string(), needs_images};
}

}  // namespace

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const Format* format : all_formats()) names.emplace_back(format->name);
  return names;
}

Source::Source(const fs::path& path, const std::string& format, Use use)
    : path_(path), location_(locate(path, use == Use::with_images)) {
  const auto formats = all_formats();
  const auto found = std::ranges::find_if(formats, [&](const Format* candidate) {
    return format == "auto" ? candidate->recognises(location_) : format == candidate->name;
  });
  if (found == formats.end()) {
    throw InputError(
        "Found no labels at {}. Expected COCO JSON, Pascal VOC XML, YOLO text files, or a folder "
        "of images for each of two or more classes.",
        path);
  }
  format_ = *found;
}

Dataset Source::read() const {
  Dataset dataset = format_->read(location_);
  std::erase_if(dataset.splits, [](const auto& split) { return split.second.empty(); });
  if (dataset.splits.empty() || dataset.classes.empty()) {
    throw InputError("{} has no labelled images as {}. Check the path.", path_, format_->title);
  }
  note("Reading {} as {}", path_, format_->title);
  dataset.folders.push_back(location_.tree.root);
  if (location_.needs_images || format_ != &kCocoFormat) {
    check_each_image_once(dataset);
    check_against_image_files(dataset, format_->has_relative_boxes);
  }
  return dataset;
}

void Source::check_each_image_once(const Dataset& dataset) const {
  std::unordered_set<std::string_view> used;
  for (const auto& [name, images] : dataset.splits) {
    std::unordered_set<std::string_view> in_split;
    for (const Image& image : images) {
      if (in_split.insert(image.file).second) continue;
      throw InputError(
          "{} has two annotations in the {} split. Remove one, or give the path of "
          "the annotation file to use.",
          image.file, name);
    }
    used.merge(in_split);
  }
  if (location_.annotation) return;
  std::vector<std::string> unused = location_.tree.images();
  std::erase_if(unused,
                [&](const auto& file) { return used.contains(location_.tree.path_of(file)); });
  if (!unused.empty()) {
    note("Skipped {} without labels: {}", count_of(unused.size(), "image"), join(unused, 3));
  }
}

}  // namespace boxwright
