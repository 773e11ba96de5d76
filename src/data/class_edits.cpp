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

size_t index_of(const std::vector<Class>& classes, std::string_view name, std::string_view option) {
  const auto found = std::ranges::find(classes, name, &Class::name);
  if (found == classes.end()) {
    throw InputError("{}: the data has no class '{}'. Did you mean {}?", option, name,
                     nearest_name(name, names_of(classes)));
  }
  return found - classes.begin();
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

void edit_classes(Dataset& dataset, std::span<const std::string> renamings,
                  std::span<const std::string> dropped) {
  if (renamings.empty() && dropped.empty()) return;
  std::vector<Class> renamed = dataset.classes;
  for (const std::string& renaming : renamings) {
    const auto sides = split(renaming, "=");
    if (sides.size() != 2 || trim(sides[1]).empty())
      throw InputError("data.rename has '{}'. Write it as OLD=NEW.", renaming);
    renamed[index_of(dataset.classes, trim(sides[0]), "data.rename")].name = trim(sides[1]);
  }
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
  for (const std::string& name : dropped) {
    if (kept.size() == 1) throw InputError("data.drop leaves no class. Keep at least one.");
    kept.erase(kept.begin() + static_cast<ptrdiff_t>(index_of(kept, name, "data.drop")));
  }
  for (auto& [name, images] : dataset.splits) relabel(images, dataset.task, renamed, kept);
  dataset.classes = std::move(kept);
}

}  // namespace boxwright
