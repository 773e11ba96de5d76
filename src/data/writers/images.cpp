#include "data/writers/images.h"

#include <simdjson.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/files.h"
#include "core/format.h"
#include "core/text.h"
#include "data/image_bytes.h"
#include "data/image_header.h"

namespace boxwright {

std::vector<std::string> distinct_stems(std::vector<std::string> names) {
  std::set<std::string> taken;
  std::vector<std::string*> repeats;
  for (std::string& name : names) {
    name = fs::path(name).replace_extension();
    if (!taken.insert(lowercase(name)).second) repeats.push_back(&name);
  }
  std::map<std::string, int> copies;
  for (std::string* name : repeats) {
    const std::string stem = *name;
    while (!taken.insert(lowercase(*name)).second)
      *name = formatted("{}-{}", stem, ++copies[stem] + 1);
  }
  return names;
}

std::string flattened(std::string name) {
  constexpr size_t kMostBytes = 200;
  if (name.size() > kMostBytes) name.erase(0, name.size() - kMostBytes);
  const bool is_text = simdjson::validate_utf8(name);
  std::ranges::replace_if(
      name,
      [=](unsigned char c) { return c == '/' || c == '\\' || c < ' ' || (c > '~' && !is_text); },
      '_');
  return name;
}

ImageCopy portable_copy(const std::string& file) {
  std::string bytes = read_image_bytes(file);
  const std::string extension = bytes.starts_with("\xFF\xD8") ? ".jpg" : ".png";
  const std::optional<ImageHeader> header = parse_image_header(bytes);
  const bool is_common = extension == ".jpg" || bytes.starts_with("\x89PNG");
  if (!is_common || !header || header->orientation != 1)
    bytes = encode_image(extension, decode_image(file));
  return {std::move(bytes), extension};
}

}  // namespace boxwright
