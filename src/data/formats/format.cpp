#include "data/formats/format.h"

#include <array>

namespace boxwright {

std::vector<std::string> Location::annotations(
    std::initializer_list<std::string_view> extensions) const {
  return annotation ? FileTree{tree.root, {*annotation}}.with_extension(extensions)
                    : tree.with_extension(extensions);
}

std::span<const Format* const> all_formats() {
  static constexpr std::array kFormats{&kCocoFormat, &kVocFormat, &kYoloFormat,
                                       &kClassFolderFormat};
  return kFormats;
}

}  // namespace boxwright
