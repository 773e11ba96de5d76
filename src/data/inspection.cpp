#include "data/inspection.h"

#include <algorithm>
#include <unordered_map>

#include "core/format.h"
#include "core/text.h"
#include "data/holdout.h"
#include "data/image_checks.h"

namespace boxwright {
namespace {

constexpr ProblemKind kSharedImage{"image_in_two_splits", "Found", "image", "in two splits"};
constexpr ProblemKind kAbsentClass{"class_absent_from_split", "Found", "class",
                                   "absent from a split"};
constexpr ProblemKind kRareClass{"rare_class", "Found", "class", "with few examples"};
constexpr ProblemKind kTinyObject{"tiny_object", "Found", "object", "too small to see"};

void check_copies(const Dataset& dataset, Problems& problems) {
  std::unordered_map<uint64_t, std::pair<std::string_view, std::string_view>> first_seen;
  for (const auto& [split, images] : dataset.splits) {
    for (size_t i = 0; const uint64_t hash : content_hashes(images)) {
      const std::string& file = images[i++].file;
      const auto& [first_split, first_file] =
          first_seen.try_emplace(hash, split, file).first->second;
      if (first_split == split) continue;
      problems.add(kSharedImage, file,
                   formatted("{} in the {} split is the same as {} in the {} split. Remove one.",
                             file, split, first_file, first_split));
    }
  }
}

void check_classes(const Dataset& dataset, Problems& problems) {
  constexpr size_t kHandful = 10;
  const std::string& root = dataset.folders.back();
  for (const auto& [split, images] : dataset.splits) {
    const auto counts = count_classes(dataset.task, images, dataset.classes.size());
    const bool is_trained_on = split == training_split_name(dataset);
    if (is_trained_on) check_wholly_crowd(counts, dataset.classes, problems);
    for (size_t label = 0; const Class& item : dataset.classes) {
      const size_t count = counts[label++].examples;
      if (count == 0) {
        problems.add(kAbsentClass, root, formatted("The {} split has no '{}'.", split, item.name));
      } else if (is_trained_on && count < kHandful) {
        problems.add(kRareClass, root,
                     formatted("The {} split has only {} of '{}'. Label more, or use --drop.",
                               split, count, item.name));
      }
    }
  }
}

void check_sizes(const Images& images, const Canvas& canvas, Problems& problems) {
  constexpr double kLeastSide = 4;
  for (const Image& image : images) {
    if (box_of(image.size).empty()) continue;
    const double scale = 1.0 * canvas.placed_size(image.size).width / image.size.width;
    for (const Object& object : image.objects) {
      const Box seen = object.box.scaled(scale, scale);
      if (seen.area() >= kLeastSide * kLeastSide) continue;
      problems.add(kTinyObject, image.file,
                   formatted("{}: the object at ({:g}, {:g}) is {:.1f} x {:.1f} px at the input "
                             "size of {} x {}. Raise --size.",
                             image.file, object.box.x, object.box.y, seen.width, seen.height,
                             canvas.size.width, canvas.size.height));
    }
  }
}

}  // namespace

std::vector<ClassCount> count_classes(Task task, const Images& images, size_t classes) {
  std::vector<ClassCount> counts(classes);
  for (const Image& image : images) {
    if (task == Task::classification) ++counts[image.label].examples;
    for (const Object& object : image.objects)
      ++(object.crowd ? counts[object.label].crowds : counts[object.label].examples);
  }
  return counts;
}

void check_wholly_crowd(std::span<const ClassCount> counts, std::span<const Class> classes,
                        Problems& problems) {
  for (size_t label = 0; label < classes.size(); ++label) {
    if (counts[label].crowds == 0 || counts[label].examples > 0) continue;
    problems.add(
        kWhollyCrowd, "",
        formatted("Every '{}' is marked as a crowd, as CVAT marks masks and ellipses, and training "
                  "ignores crowds. Add data.crowds=train to train on them, or --drop the class.",
                  classes[label].name));
  }
}

std::string training_split_name(const Dataset& dataset) {
  if (dataset.splits.size() == 1) return dataset.splits.begin()->first;
  return dataset.splits.contains(kTrain) ? kTrain : kAll;
}

void inspect(const Dataset& dataset, const Canvas& canvas, Problems& problems) {
  for (const auto& [name, images] : dataset.splits) {
    check_decoding(images, problems);
    check_sizes(images, canvas, problems);
  }
  check_classes(dataset, problems);
  const auto is_missing = [](const Problem& one) { return one.kind == &kMissingImage; };
  if (dataset.splits.size() > 1 && std::ranges::none_of(problems.sorted(), is_missing))
    check_copies(dataset, problems);
}

}  // namespace boxwright
