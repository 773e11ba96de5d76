#include "data/splits.h"

#include <algorithm>
#include <unordered_set>

#include "core/error.h"
#include "core/hash.h"
#include "core/log.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/classes.h"

namespace boxwright {
namespace {

template <class Measure>
std::vector<uint64_t> measure_files(const Images& images, const Measure& measure) {
  std::vector<uint64_t> values(images.size());
  parallel_for_each(images.size(), [&](size_t i) { values[i] = measure(images[i].file); });
  return values;
}

uint64_t content_hash(const std::string& file) { return hash_bytes(read_file(file)); }

// Reads only the files whose length and first bytes leave it in doubt.
std::vector<bool> has_copy_among(const Images& images, const Images& others) {
  const auto glance = [](const std::string& file) {
    return hash_bytes(read_file(file, 4096)) + fs::file_size(file);
  };
  std::vector<bool> is_copy(images.size());
  if (others.empty()) return is_copy;
  std::unordered_multimap<uint64_t, const Image*> by_glance;
  for (size_t i = 0; const uint64_t value : measure_files(others, glance)) {
    by_glance.emplace(value, &others[i++]);
  }
  std::unordered_set<uint64_t> hashes;
  for (size_t i = 0; const uint64_t value : measure_files(images, glance)) {
    const auto [first, last] = by_glance.equal_range(value);
    for (auto entry = first; entry != last; ++entry) {
      if (const Image* other = std::exchange(entry->second, nullptr)) {
        hashes.insert(content_hash(other->file));
      }
    }
    is_copy[i] = first != last && hashes.contains(content_hash(images[i].file));
    ++i;
  }
  return is_copy;
}

// Removes and returns the marked images.
Images take_marked(Images& images, const std::vector<bool>& marks) {
  Images taken;
  Images kept;
  for (size_t i = 0; i < images.size(); ++i)
    (marks[i] ? taken : kept).push_back(std::move(images[i]));
  images = std::move(kept);
  return taken;
}

// False if the other split is so much of the training split that it cannot be a separate one.
bool keep_apart(Images& train, const Images& other, std::string_view name) {
  const std::vector<bool> is_copy = has_copy_among(train, other);
  const size_t copies = std::ranges::count(is_copy, true);
  if (copies * 2 > train.size()) {
    note("The {} split repeats most of the training images, so it says nothing of new ones.", name);
    return false;
  }
  if (copies > 0) {
    note("Left {} out of training for being in the {} split too, first {}",
         count_of(copies, "image"), name, take_marked(train, is_copy)[0].file);
  }
  return true;
}

std::vector<bool> held_out(const std::vector<uint64_t>& hashes, double share) {
  std::vector<bool> marks;
  marks.reserve(hashes.size());
  for (const uint64_t hash : hashes) marks.push_back(static_cast<double>(hash) * 0x1p-64 < share);
  return marks;
}

void hold_out(TrainingData& data, double share, const std::string& path) {
  constexpr size_t kWitnesses = 32;
  std::vector<uint64_t> hashes = measure_files(data.train, content_hash);
  data.val = take_marked(data.train, held_out(hashes, share));
  if (data.val.empty() || data.train.empty()) {
    throw InputError(
        "{} has too few images ({}) to hold out a share of {} for validation. Add "
        "images, change data.holdout, or give --val.",
        path, hashes.size(), share);
  }
  std::ranges::sort(hashes, std::greater());
  hashes.resize(std::min(kWitnesses, data.train.size()));
  data.witnesses = std::move(hashes);
  note("No validation split: held out {}, chosen by their content (data.holdout={}, or give --val)",
       count_of(data.val.size(), "image"), share);
}

Images take(Dataset& dataset, const std::string& split) {
  auto node = dataset.splits.extract(split);
  return node ? std::move(node.mapped()) : Images();
}

std::string split_names(const Dataset& dataset) {
  std::vector<std::string> names;
  for (const auto& [name, images] : dataset.splits) names.push_back(name);
  return join(names);
}

// Empty if the data set has only validation and test images.
Images take_training_images(Dataset& dataset) {
  if (dataset.splits.size() == 1) return take(dataset, dataset.splits.begin()->first);
  if (!dataset.splits.contains(kTrain)) return take(dataset, kAll);
  if (const Images rest = take(dataset, kAll); !rest.empty()) {
    note("Passed over {} outside the named splits, first {}", count_of(rest.size(), "image"),
         rest[0].file);
  }
  return take(dataset, kTrain);
}

Images read_separate_val(const DataOptions& options, const TrainingData& data) {
  Dataset dataset = Source(options.val, options.format).read();
  if (dataset.task != data.task) {
    throw InputError("{} and {} are labelled for different tasks. Check --val.", options.val,
                     options.path);
  }
  Images images = take_evaluation_images(dataset, std::nullopt, {});
  match_classes(images, data.task, dataset.classes, data.classes);
  return images;
}

bool has_objects(const Images& images) {
  return std::ranges::any_of(images, [](const Image& image) {
    return !std::ranges::all_of(image.objects, &Object::crowd);
  });
}

// Gives the data set the same train and val splits that the model's training gave it.
void repeat_holdout(Dataset& dataset, const Holdout& holdout) {
  Dataset rest = dataset;
  Images train = take_training_images(rest);
  const std::vector<uint64_t> hashes = measure_files(train, content_hash);
  if (std::ranges::find_first_of(hashes, holdout.witnesses) == hashes.end()) return;
  note("The model trained on this data, apart from the images held out as its val split.");
  rest.splits[kVal] = take_marked(train, held_out(hashes, holdout.share));
  rest.splits[kTrain] = std::move(train);
  dataset = std::move(rest);
}

}  // namespace

void DataOptions::describe(Schema& schema) {
  std::vector<std::string> formats = format_names();
  formats.insert(formats.begin(), "auto");
  schema.field("path", path, "The data set: a folder or an annotation file");
  schema.field("val", val, "A separate data set for validation");
  schema.choice("format", format, formats, "The format of the labels");
  schema.field("holdout", holdout, "Share of images held out when there is no validation split")
      .between(0.001, 0.9);
  schema.field("cache_mb", cache_mb, "Memory for decoded training images, in MB")
      .at_least(0)
      .execution_only();
}

TrainingData read_training_data(const Source& source, const DataOptions& options) {
  Dataset dataset = source.read();
  const std::string splits = split_names(dataset);
  TrainingData data{dataset.task, dataset.classes, take_training_images(dataset), {}, {}};
  if (data.train.empty()) {
    throw InputError("{} has no training split, only {}. Check the path.", options.path, splits);
  }
  data.val = options.val.empty() ? take(dataset, kVal) : read_separate_val(options, data);
  keep_apart(data.train, take(dataset, kTest), kTest);
  if (data.val.empty() || !keep_apart(data.train, data.val, kVal)) {
    hold_out(data, options.holdout, options.path);
  }
  if (data.task == Task::detection && !(has_objects(data.train) && has_objects(data.val))) {
    throw InputError("The {} images of {} show no labelled objects. Label some, or give --val.",
                     has_objects(data.train) ? "validation" : "training", options.path);
  }
  return data;
}

Images take_evaluation_images(Dataset& dataset, const std::optional<std::string>& split,
                              const Holdout& holdout) {
  const char* known = split ? split_of_word(*split) : kVal;
  std::string name = known != nullptr ? known : lowercase(split.value_or(""));
  if (!holdout.witnesses.empty() && (name == kVal || name == kTrain))
    repeat_holdout(dataset, holdout);
  if (dataset.splits.size() == 1 && (!split || name == kAll)) name = dataset.splits.begin()->first;
  if (!dataset.splits.contains(name) || dataset.splits[name].empty()) {
    throw InputError("The data has no {} split. Choose with --split: {}.", name,
                     split_names(dataset));
  }
  note("Using {} of the split '{}'", count_of(dataset.splits[name].size(), "image"), name);
  return take(dataset, name);
}

}  // namespace boxwright
