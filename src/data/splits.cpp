#include "data/splits.h"

#include <algorithm>

#include "core/error.h"
#include "core/hash.h"
#include "core/log.h"

#include "core/text.h"
#include "data/class_edits.h"
#include "data/classes.h"
#include "data/image_checks.h"
#include "data/inspection.h"
#include "data/outline.h"

namespace boxwright {
namespace {

// The training images without those of another split. Empty if that would be most of them, since
// the other split is then not a separate one.
std::optional<Images> apart_from(Images train, const Images& other) {
  const size_t copies = take_copies(train, other).size();
  return copies > train.size() ? std::nullopt : std::optional(std::move(train));
}

bool keep_apart(Images& train, const Images& other, std::string_view name) {
  std::optional<Images> rest = apart_from(train, other);
  if (!rest) {
    note("The {} split repeats most of the training images, so it says nothing of new ones.", name);
    return false;
  }
  if (rest->size() < train.size()) {
    note("Left {} out of training for being in the {} split too.",
         count_of(train.size() - rest->size(), "image"), name);
  }
  train = std::move(*rest);
  return true;
}

void hold_out(TrainingData& data, const DataOptions& options) {
  data.val = take_held_out(data.train, options.holdout);
  data.holdout.share = options.holdout;
  take_copies(data.train, data.val);
  if (data.val.empty() || data.train.empty()) {
    throw InputError(
        "{} has too few different images to hold out a share of {} for validation. Add images, "
        "change data.holdout, or give --val.",
        options.path, options.holdout);
  }
  note("No validation split: held out {}, chosen by their content (data.holdout={}, or give --val)",
       count_of(data.val.size(), "image"), options.holdout);
}

Images take(Dataset& dataset, const std::string& split) {
  auto node = dataset.splits.extract(split);
  return node ? std::move(node.mapped()) : Images();
}

std::string split_names(const Dataset& dataset) {
  std::vector<std::string> names;
  names.reserve(dataset.splits.size());
  for (const auto& [name, images] : dataset.splits) names.push_back(name);
  return join(names);
}

// Empty if the data set has only validation and test images.
Images take_training_images(Dataset& dataset) {
  return take(dataset, training_split_name(dataset));
}

// A folder such as test/unknown is no class.
void keep_trained_classes(TrainingData& data, const std::vector<Class>& all) {
  std::vector<bool> is_trained(all.size(), data.task == Task::detection);
  for (const Image& image : data.train) is_trained[image.label] = true;
  for (size_t label = 0; label < all.size(); ++label) {
    if (is_trained[label]) data.classes.push_back(all[label]);
  }
  relabel(data.train, data.task, all, data.classes);
}

void take_validation_images(TrainingData& data, Dataset dataset, const Source& source,
                            const DataOptions& options) {
  if (options.val.empty()) {
    data.val = take(dataset, kVal);
  } else {
    std::vector<std::string> names = std::move(dataset.names_as_read);
    dataset = source.for_val().read();
    std::ranges::copy(dataset.names_as_read, std::back_inserter(names));
    ClassEdits(options.rename, options.drop).check(names);
    if (dataset.task != data.task ||
        (dataset.splits.size() > 1 && !dataset.splits.contains(kVal))) {
      throw InputError(
          "--val needs images labelled for {}, in one split or with a val split. {} is for {}, "
          "with {}.",
          name_of(data.task), options.val, name_of(dataset.task), split_names(dataset));
    }
    data.val = take_evaluation_images(dataset, std::nullopt);
    std::ranges::copy(dataset.folders, std::back_inserter(data.folders));
  }
  if (!data.val.empty()) match_classes(data.val, data.task, dataset.classes, data.classes);
}

void check_crowds(const Images& train, std::span<const Class> classes) {
  const std::vector<ClassCount> counts = count_classes(Task::detection, train, classes.size());
  Problems problems;
  check_wholly_crowd(counts, classes, problems);
  problems.settle();
  std::vector<std::string> parts;
  for (size_t label = 0; label < classes.size(); ++label) {
    if (counts[label].crowds > 0)
      parts.push_back(formatted("{} {}", counts[label].crowds, classes[label].name));
  }
  if (!parts.empty()) note("Crowd regions, which training ignores: {}", join(parts));
}

bool has_objects(const Images& images) {
  return std::ranges::any_of(images, [](const Image& image) {
    return !std::ranges::all_of(image.objects, &Object::crowd);
  });
}

void add_identity(Settings& identity, const std::string& split, const Images& images,
                  std::span<const uint64_t> hashes) {
  size_t objects = 0;
  uint64_t files = 0;
  uint64_t labels = 0;
  for (size_t i = 0; const Image& image : images) {
    objects += image.objects.size();
    files = hash_bytes(formatted("{} {}", files, hashes[i++]));
    std::string text = formatted("{} {}", labels, image.label);
    for (const Object& object : image.objects) {
      const Box& box = object.box;
      text += formatted(" {} {} {} {} {} {}", box.x, box.y, box.width, box.height, object.label,
                        object.crowd);
      if (object.outline) text += compress_lengths(object.outline->mask(image.size).lengths());
    }
    labels = hash_bytes(text);
  }
  identity.insert(identity.end(),
                  {{split + " images", std::to_string(images.size())},
                   {split + " objects", std::to_string(objects)},
                   {split + " images' contents and order", formatted("{:016x}", files)},
                   {split + " labels", formatted("{:016x}", labels)}});
}

// Gives the data set the same train and val splits that the model's training gave it.
void repeat_holdout(Dataset& dataset, const Holdout& holdout) {
  Dataset rest = dataset;
  Images train = take_training_images(rest);
  if (rest.splits.contains(kVal) && apart_from(train, rest.splits[kVal])) return;
  if (holdout.count_known(train) == 0) return;
  note("The model trained on this data, apart from the images held out as its val split.");
  take_copies(train, rest.splits.contains(kTest) ? rest.splits[kTest] : Images());
  rest.splits[kVal] = take_held_out(train, holdout.share);
  rest.splits[kTrain] = std::move(train);
  dataset = std::move(rest);
}

}  // namespace

TrainingData read_training_data(const Source& source, const DataOptions& options) {
  Dataset dataset = source.read();
  const std::string splits = split_names(dataset);
  TrainingData data{dataset.task, dataset.folders, {}, take_training_images(dataset)};
  if (data.train.empty()) {
    throw InputError("{} has no training split, only {}. Check the path.", options.path, splits);
  }
  data.has_own_ids = dataset.has_own_ids;
  note("Splits: {}", splits);
  if (splits == kVal || splits == kTest)
    note("Training on the {} split, as it is the only one.", splits);
  if (const Images rest = take(dataset, kAll); !rest.empty()) {
    note("Passed over {} outside the named splits, first {}", count_of(rest.size(), "image"),
         rest[0].file);
  }
  check_crowds(data.train, dataset.classes);
  keep_trained_classes(data, dataset.classes);
  keep_apart(data.train, take(dataset, kTest), kTest);
  take_validation_images(data, std::move(dataset), source, options);
  if (data.val.empty() || !keep_apart(data.train, data.val, kVal)) {
    hold_out(data, options);
  } else if (options.holdout != DataOptions().holdout) {
    note("data.holdout is not used, since there is a validation split.");
  }
  thin_out(data.val, options.val_every);
  if (data.task == Task::detection && !(has_objects(data.train) && has_objects(data.val))) {
    throw InputError("The {} images of {} show no labelled objects. Label some, or give --val.",
                     has_objects(data.train) ? "validation" : "training", options.path);
  }
  Problems problems;
  check_decoding(data.train, problems);
  check_decoding(data.val, problems);
  problems.settle();
  const std::vector<uint64_t> hashes = content_hashes(data.train);
  data.holdout.add_witnesses(hashes);
  data.identity = {{"classes", join(names_of(data.classes), data.classes.size())}};
  add_identity(data.identity, "training", data.train, hashes);
  add_identity(data.identity, "validation", data.val, content_hashes(data.val));
  return data;
}

Images take_evaluation_images(Dataset& dataset, const std::optional<std::string>& split,
                              const Holdout& holdout) {
  const char* known = split ? split_of_word(*split) : kVal;
  std::string name = known != nullptr ? known : lowercase(split.value_or(""));
  if (holdout.share > 0 && (name == kVal || name == kTrain)) repeat_holdout(dataset, holdout);
  if (dataset.splits.size() == 1 && (!split || name == kAll)) name = dataset.splits.begin()->first;
  const std::string splits = split_names(dataset);
  Images images = take(dataset, name);
  if (images.empty()) {
    throw InputError("{} has no {} split. Choose with --split: {}.", dataset.folders.back(), name,
                     splits);
  }
  note("Using {} of the split '{}'", count_of(images.size(), "image"), name);
  return images;
}

void thin_out(Images& images, int every) {
  if (every == 1) return;
  Images all = std::exchange(images, {});
  for (size_t i = 0; i < all.size(); i += every) images.push_back(std::move(all[i]));
  note("Scoring one image in {}: {} of {}", every, images.size(), all.size());
}

bool warn_of_known_images(const Images& images, const Holdout& holdout, std::string_view model) {
  const size_t known = holdout.count_known(images);
  if (known > 0) {
    note("Warning: {} trained on at least {} of these {}, so they flatter it.", model, known,
         count_of(images.size(), "image"));
  }
  return 2 * known > std::min(images.size(), holdout.witnesses.size());
}

}  // namespace boxwright
