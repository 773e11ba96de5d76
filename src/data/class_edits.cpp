#include "data/class_edits.h"

#include <algorithm>
#include <filesystem>
#include <unordered_set>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/classes.h"

namespace boxwright {
namespace {

void require_name(const std::string& name, std::span<const std::string> names,
                  std::string_view option) {
  if (std::ranges::count(names, name) > 0) return;
  throw InputError("{}: the data has no class '{}'. Did you mean {}?", option, name,
                   nearest_name(name, names));
}

}  // namespace

Dataset merge(std::vector<Dataset> all) {
  if (all.size() == 1) return std::move(all[0]);
  Dataset whole{all[0].task, all[0].classes, {}, {}, all[0].has_own_ids, false, all[0].format};
  const bool has_train =
      std::ranges::any_of(all, [](const Dataset& one) { return one.splits.contains(kTrain); });
  std::map<std::string, std::unordered_set<std::string>> files;
  size_t repeats = 0;
  for (Dataset& part : all) {
    std::vector<Class> adopted = part.classes;
    adopt_ids(adopted, whole.classes);
    for (const Class& item : adopted) {
      if (std::ranges::count(whole.classes, item) == 0) whole.classes.push_back(item);
    }
    const bool joins_train = has_train && !part.splits.contains(kTrain);
    for (auto& [name, images] : part.splits) {
      const std::string split = joins_train && name == kAll ? kTrain : name;
      relabel(images, whole.task, part.classes, whole.classes);
      for (Image& image : images) {
        if (files[split].insert(std::filesystem::absolute(image.file).lexically_normal()).second) {
          whole.splits[split].push_back(std::move(image));
        } else {
          ++repeats;
        }
      }
    }
    std::ranges::copy(part.folders, std::back_inserter(whole.folders));
    whole.has_outlines |= part.has_outlines;
  }
  if (repeats > 0)
    note("Passed over {} that an earlier data set has too.", count_of(repeats, "image"));
  return whole;
}

ClassEdits::ClassEdits(std::span<const std::string> renamings,
                       std::span<const std::string> dropped) {
  for (const std::string& renaming : renamings) {
    const auto sides = split(renaming, "=");
    if (sides.size() != 2 || trim(sides[1]).empty())
      throw InputError("data.rename has '{}'. Write it as OLD=NEW.", renaming);
    if (!new_names_.emplace(class_name(sides[0]), class_name(sides[1])).second)
      throw InputError("data.rename names '{}' twice. Keep one.", trim(sides[0]));
  }
  std::ranges::transform(dropped, std::back_inserter(dropped_), class_name);
}

std::string ClassEdits::new_name(const std::string& name) const {
  return new_names_.contains(name) ? new_names_.at(name) : name;
}

void ClassEdits::check(std::vector<std::string> names) const {
  for (const auto& [before, after] : new_names_) require_name(before, names, "data.rename");
  for (std::string& name : names) name = new_name(name);
  for (const std::string& name : dropped_) require_name(name, names, "data.drop");
}

void ClassEdits::apply(Dataset& dataset) const {
  dataset.names_as_read = names_of(dataset.classes);
  if (new_names_.empty() && dropped_.empty()) return;
  std::vector<Class> renamed = dataset.classes;
  for (Class& item : renamed) item.name = new_name(item.name);
  // Of classes that merge, the one that already had the name keeps its id.
  std::vector<Class> kept;
  for (const Class& item : renamed) {
    const auto same = std::ranges::find(kept, item.name, &Class::name);
    if (same == kept.end()) {
      kept.push_back(item);
    } else if (std::ranges::count(dataset.classes, item) > 0) {
      *same = item;
    }
  }
  std::erase_if(kept,
                [&](const Class& item) { return std::ranges::count(dropped_, item.name) > 0; });
  if (kept.empty()) throw InputError("data.drop leaves no class. Keep at least one.");
  for (auto& [name, images] : dataset.splits) relabel(images, dataset.task, renamed, kept);
  dataset.classes = std::move(kept);
}

}  // namespace boxwright
