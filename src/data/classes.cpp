#include "data/classes.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"

namespace boxwright {
namespace {

// OCR sets do hold both "a" and "A", so merging them would be a guess.
void note_lookalikes(std::span<const Class> classes) {
  std::unordered_map<std::string, std::string> first_spelling;
  for (const Class& item : classes) {
    std::string plain = folded(item.name);
    plain.erase(plain.find_last_not_of(" .,;:") + 1);
    const auto [first, is_new] = first_spelling.emplace(plain, item.name);
    if (is_new || plain.empty()) continue;
    note(
        "The classes '{}' and '{}' differ only in letter case, width or a mark at the end. If they "
        "are one, merge them with --rename.",
        first->second, item.name);
  }
}

std::vector<std::string> names_missing(std::span<const Class> wanted, std::span<const Class> from) {
  std::set<std::string_view> present;
  for (const Class& item : from) present.insert(item.name);
  std::vector<std::string> missing = names_of(wanted);
  std::erase_if(missing, [&](const std::string& name) { return present.contains(name); });
  return missing;
}

}  // namespace

std::string class_name(std::string_view text) {
  // Fixed-width exports pad with NUL.
  const std::string_view bare = trim(text.substr(0, text.find_last_not_of('\0') + 1));
  return composed(bare).value_or(std::string(bare));
}

int ClassTable::label_of(std::string_view name, std::optional<int64_t> id) {
  const std::string as_written(name);
  if (const auto known = labels_.find(as_written); known != labels_.end()) return known->second;
  const std::optional<std::string> standard = composed(class_name(name));
  if (!standard)
    throw InputError("The class name '{}' is not UTF-8 text. Save or rename it in UTF-8.", name);
  const auto [entry, is_new] = labels_.emplace(*standard, static_cast<int>(classes_.size()));
  if (is_new) {
    classes_.push_back({*standard, id.value_or(0)});
    has_ids_ = has_ids_ && id.has_value();
  }
  return labels_.emplace(as_written, entry->second).first->second;
}

void ClassTable::finish(Dataset& dataset) const {
  std::vector<Class> ordered = classes_;
  std::ranges::sort(ordered, {}, &Class::id);
  dataset.has_own_ids =
      has_ids_ && std::ranges::adjacent_find(ordered, {}, &Class::id) == ordered.end();
  if (!dataset.has_own_ids) {
    std::ranges::sort(ordered, {}, &Class::name);
    for (int64_t id = 1; Class& item : ordered) item.id = id++;
  }
  for (auto& [name, images] : dataset.splits) relabel(images, dataset.task, classes_, ordered);
  note_lookalikes(ordered);
  dataset.classes = std::move(ordered);
}

std::vector<std::string> names_of(std::span<const Class> classes) {
  std::vector<std::string> names;
  for (const Class& item : classes) names.push_back(item.name);
  return names;
}

void adopt_ids(std::span<Class> classes, std::span<const Class> known) {
  int64_t last = std::ranges::max(known, {}, &Class::id).id;
  for (Class& item : classes) {
    const auto found = std::ranges::find(known, item.name, &Class::name);
    item.id = found != known.end() ? found->id : ++last;
  }
}

void relabel(Images& images, Task task, std::span<const Class> from, std::span<const Class> to) {
  std::unordered_map<std::string_view, int> by_name;
  for (int label = 0; const Class& item : to) by_name.emplace(item.name, label++);
  std::vector<int> new_labels;
  for (const Class& item : from) {
    const auto found = by_name.find(item.name);
    new_labels.push_back(found == by_name.end() ? -1 : found->second);
  }
  const auto apply = [&](auto& labelled) {
    for (auto& item : labelled) item.label = new_labels[item.label];
    std::erase_if(labelled, [](const auto& item) { return item.label < 0; });
  };
  if (task == Task::classification) apply(images);
  for (Image& image : images) apply(image.objects);
}

void match_classes(Images& images, Task task, std::span<const Class> of_data,
                   std::span<const Class> of_model) {
  const auto only_in_data = names_missing(of_data, of_model);
  const auto only_in_model = names_missing(of_model, of_data);
  if (only_in_data.size() == of_data.size()) {
    throw InputError(
        "No class name matches: expected {}, but the data has {}. Rename the data's classes.",
        join(only_in_model), join(only_in_data));
  }
  if (!only_in_data.empty()) note("Not scored, as the model lacks them: {}", join(only_in_data));
  if (!only_in_model.empty()) note("Not scored, as the data lacks them: {}", join(only_in_model));
  relabel(images, task, of_data, of_model);
}

}  // namespace boxwright
