#include "data/formats/format.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace boxwright {

FileTree Location::candidates() const {
  if (!annotation) return tree;
  if (std::ranges::binary_search(tree.files, *annotation)) return {tree.root, {*annotation}};
  FileTree matching = tree;
  std::erase_if(matching.files,
                [&](const std::string& file) { return !matches(file, *annotation); });
  return matching.files.empty() ? FileTree{tree.root, {*annotation}} : matching;
}

std::vector<std::string> Location::annotations(
    std::initializer_list<std::string_view> extensions) const {
  return annotation ? candidates().with_extension(extensions) : tree.with_extension(extensions);
}

std::span<const Format* const> all_formats() {
  static constexpr std::array kFormats{&kCocoFormat,          &kCvatFormat, &kLabelmeFormat,
                                       &kVocFormat,           &kYoloFormat, &kTfRecordFormat,
                                       &kTfRecordClassFormat, &kCsvFormat,  &kClassFolderFormat};
  return kFormats;
}

}  // namespace boxwright
