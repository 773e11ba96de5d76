#include "data/image_bytes.h"

#include <optional>

#include "core/files.h"
#include "core/format.h"
#include "core/text.h"
#include "data/file_tree.h"

namespace boxwright {
namespace {

struct Stretch {
  fs::path file;
  uint64_t offset;
  uint64_t length;
};

std::optional<Stretch> stretch_of(const std::string& path) {
  const size_t mark = path.rfind("/@", folder_of(path).size() - 2);
  if (mark == std::string::npos) return std::nullopt;
  const auto parts = split(std::string_view(path).substr(mark + 2), "+/");
  if (parts.size() < 3) return std::nullopt;
  const auto offset = parse_integer(parts[0]);
  const auto length = parse_integer(parts[1]);
  if (!offset || !length || !fs::is_regular_file(path.substr(0, mark))) return std::nullopt;
  return Stretch{path.substr(0, mark), static_cast<uint64_t>(*offset),
                 static_cast<uint64_t>(*length)};
}

}  // namespace

std::string path_of_stretch(const std::string& file, uint64_t offset, uint64_t length,
                            std::string_view name) {
  return formatted("{}/@{}+{}/{}", file, offset, length, name);
}

std::string read_image_bytes(const std::string& path, size_t at_most) {
  const auto stretch = stretch_of(path);
  return stretch
             ? read_file(stretch->file, std::min<size_t>(stretch->length, at_most), stretch->offset)
             : read_file(path, at_most);
}

uint64_t image_byte_count(const std::string& path) {
  const auto stretch = stretch_of(path);
  return stretch ? stretch->length : fs::file_size(path);
}

}  // namespace boxwright
