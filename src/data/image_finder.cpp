#include "data/image_finder.h"

#include <algorithm>
#include <ranges>

#include "core/error.h"
#include "core/text.h"
#include "data/dataset.h"

namespace boxwright {
namespace {

using Parts = std::vector<std::string_view>;

Parts parts_of(std::string_view path) { return split(path, "/\\"); }

ptrdiff_t shared_ending(const Parts& a, const Parts& b) {
  return std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
}

ptrdiff_t shared_anywhere(const Parts& a, const Parts& b) {
  return std::ranges::count_if(a, [&](auto part) { return std::ranges::find(b, part) != b.end(); });
}

}  // namespace

ImageFinder::ImageFinder(const FileTree& tree) : root_(tree.root) {
  for (const std::string& file : tree.images()) {
    const std::string& split = *splits_.insert(split_of_path(folder_of(file))).first;
    by_stem_.emplace(lowercase(stem_of(file)), Entry{file, split});
  }
}

std::optional<std::string> ImageFinder::find(std::string_view as_written,
                                             std::string_view annotation) const {
  auto matches = by_stem_.equal_range(lowercase(stem_of(as_written)));
  if (matches.first == matches.second) {
    matches = by_stem_.equal_range(lowercase(file_name_of(as_written)));  // No extension given.
  }
  const bool is_for_one_image = stem_of(annotation) == stem_of(as_written);
  const std::string split = split_of_path(is_for_one_image ? folder_of(annotation) : annotation);
  const bool split_has_own_images = split != kAll && splits_.contains(split);

  using Fit = std::tuple<ptrdiff_t, bool, ptrdiff_t>;
  std::vector<std::pair<Fit, const std::string*>> candidates;
  for (const auto& [stem, entry] : std::ranges::subrange(matches.first, matches.second)) {
    const ptrdiff_t ending = shared_ending(parts_of(entry.file), parts_of(as_written));
    // Splits often number their images alike, so a namesake in another is another picture.
    if (split_has_own_images && entry.split != split && entry.split != kAll && ending < 2) continue;
    const Fit fit{ending, folder_of(entry.file) == folder_of(annotation) || entry.split == split,
                  shared_anywhere(parts_of(folder_of(entry.file)), parts_of(annotation))};
    candidates.emplace_back(fit, &entry.file);
  }
  if (candidates.empty()) return std::nullopt;
  std::ranges::sort(candidates, std::greater());
  if (candidates.size() > 1 && candidates[0].first == candidates[1].first) {
    const auto [one, other] = std::minmax(*candidates[0].second, *candidates[1].second);
    throw InputError("{}: the image '{}' could be {} or {}. Move one out of the data set.",
                     root_ / annotation, as_written, one, other);
  }
  return *candidates[0].second;
}

}  // namespace boxwright
