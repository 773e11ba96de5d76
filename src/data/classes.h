#pragma once

#include <optional>
#include <span>
#include <unordered_map>

#include "data/dataset.h"

namespace boxwright {

// The form in which names are compared: trimmed, and with accents composed if it is UTF-8.
std::string class_name(std::string_view text);

// Collects classes by name while a data set is read.
class ClassTable {
 public:
  int label_of(std::string_view name, std::optional<int64_t> id = std::nullopt);

  // Gives the data set its classes in order of their ids, and renumbers its labels to match.
  // Without a distinct id for each, ids follow the sorted names, from 1.
  void finish(Dataset& dataset) const;

 private:
  std::unordered_map<std::string, int> labels_;
  std::vector<Class> classes_;
  bool has_ids_ = true;
};

std::vector<std::string> names_of(std::span<const Class> classes);

// Gives each class the id that it has among the known ones. New names come after them all.
void adopt_ids(std::span<Class> classes, std::span<const Class> known);

// Makes labels that index `from` index `to`, by name. Objects, or classified images, whose class
// is not in `to` are removed.
void relabel(Images& images, Task task, std::span<const Class> from, std::span<const Class> to);

// relabel, with a note of the names that do not match, or an error if none do.
void match_classes(Images& images, Task task, std::span<const Class> of_data,
                   std::span<const Class> of_model);

}  // namespace boxwright
