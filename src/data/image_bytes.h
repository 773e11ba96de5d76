#pragma once

// An image is a file, or a stretch of one. A stretch goes by "FILE/@OFFSET+LENGTH/NAME", which no
// real file can have, since FILE is no folder.

#include <cstdint>
#include <limits>
#include <string>

namespace boxwright {

std::string path_of_stretch(const std::string& file, uint64_t offset, uint64_t length,
                            std::string_view name);

std::string read_image_bytes(const std::string& path,
                             size_t at_most = std::numeric_limits<size_t>::max());
uint64_t image_byte_count(const std::string& path);

}  // namespace boxwright
