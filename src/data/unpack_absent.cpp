// Takes the place of unpack.cpp in a build without libarchive.

#include "core/error.h"
#include "data/unpack.h"

namespace boxwright {

fs::path unpacked(const fs::path& archive) {
  throw InputError("This build cannot unpack {}. Unpack it yourself, or build with libarchive.",
                   archive);
}

fs::path decompressed(const fs::path& file) { return unpacked(file); }

std::optional<size_t> gzipped_size(std::string_view /*bytes*/) { return std::nullopt; }

}  // namespace boxwright
