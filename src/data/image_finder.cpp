#include "data/image_finder.h"

#include <algorithm>
#include <ranges>

#include "core/error.h"
#include "core/text.h"
#include "data/dataset.h"

namespace boxwright {
namespace {

std::vector<std::string_view> folders_of(std::string_view path) {
  std::vector<std::string_view> folders = split(folder_of(path), "/\\");
  std::erase_if(folders, [](std::string_view name) { return name == "." || name == ".."; });
  return folders;
}

// "a/b/C.jpg" gives "c", "b/c" and "a/b/c".
std::vector<std::string> endings_of(std::string_view path) {
  std::vector<std::string> endings{lowercase(stem_of(path))};
  for (const std::string_view folder : std::views::reverse(folders_of(path))) {
    endings.push_back(lowercase(folder) + '/' + endings.back());
  }
  return endings;
}

ptrdiff_t shared_folders(std::string_view a, std::string_view b) {
  const auto others = folders_of(b);
  return std::ranges::count_if(folders_of(a), [&](std::string_view name) {
    return std::ranges::find(others, name) != others.end();
  });
}

}  // namespace

ImageFinder::ImageFinder(const FileTree& tree) : root_(tree.root) {
  for (const std::string& file : tree.images()) {
    const std::vector<std::string> endings = endings_of(file);
    for (const std::string& ending : endings) by_ending_.emplace(ending, entries_.size());
    by_ending_.emplace('/' + endings.back(), entries_.size());
    if (const auto folders = folders_of(file); !folders.empty())
      folder_names_.insert(lowercase(folders.back()));
    entries_.push_back({file, *splits_.insert(split_of_path(folder_of(file))).first});
  }
}

std::vector<std::string> ImageFinder::keys_to_try(std::string_view as_written,
                                                  std::string_view annotation) const {
  const auto beside_annotation = [&](std::string_view path) {
    return '/' + endings_of(formatted("{}{}", folder_of(annotation), path)).back();
  };
  const std::vector<std::string> endings = endings_of(as_written);
  std::vector<std::string> keys{beside_annotation(as_written)};
  keys.insert(keys.end(), endings.rbegin(), endings.rend() - 1);

  // If a relative path's folder is here and lacks the image, a namesake is another picture.
  const auto folders = folders_of(as_written);
  const bool is_absolute =
      as_written.starts_with('/') || as_written.find(':') != std::string_view::npos;
  if (is_absolute || folders.empty() || !folder_names_.contains(lowercase(folders.back()))) {
    keys.insert(keys.end(), {beside_annotation(file_name_of(as_written)), endings[0],
                             lowercase(file_name_of(as_written))});
  }
  return keys;
}

std::optional<std::string> ImageFinder::find(std::string_view as_written,
                                             std::string_view annotation,
                                             const std::string& split) const {
  // Splits often number their images alike, so a namesake in another is another picture too.
  const auto is_of_another_split = [&](const Entry& entry) {
    return split != kAll && splits_.contains(split) && entry.split != split &&
           entry.split != kAll && entry.split != split_of_path(folder_of(as_written));
  };
  for (const std::string& key : keys_to_try(as_written, annotation)) {
    std::vector<std::pair<std::tuple<bool, bool, ptrdiff_t>, std::string_view>> ranked;
    const auto [first, last] = by_ending_.equal_range(key);
    for (const auto& [ending, index] : std::ranges::subrange(first, last)) {
      const Entry& entry = entries_[index];
      if (!key.starts_with('/') && is_of_another_split(entry)) continue;
      const bool has_same_name = file_name_of(entry.file) == file_name_of(as_written);
      ranked.push_back(
          {{entry.split == split, has_same_name, shared_folders(entry.file, annotation)},
           entry.file});
    }
    if (ranked.empty()) continue;
    std::ranges::sort(ranked, std::greater());
    if (ranked.size() > 1 && ranked[0].first == ranked[1].first) {
      throw InputError("{}: the image '{}' could be {} or {}. Move one out of the data set.",
                       root_ / annotation, as_written, ranked[1].second, ranked[0].second);
    }
    return std::string(ranked[0].second);
  }
  return std::nullopt;
}

}  // namespace boxwright
