#pragma once

// Compressed data cannot be read at random, so it is unpacked once, into the user's cache folder.

#include <optional>

#include "core/files.h"
#include "data/file_tree.h"

namespace boxwright {

inline bool is_gzip(std::string_view start) { return start.starts_with("\x1f\x8b"); }

inline bool is_archive(const fs::path& file) {
  const std::string name = file.filename();
  return has_extension(name, {".zip", ".tar", ".tgz"}) || has_extension(stem_of(name), {".tar"});
}

// The folder that holds a zip's or a tar's files.
fs::path unpacked(const fs::path& archive);
// The file that holds a gzip file's bytes.
fs::path decompressed(const fs::path& file);

// Nothing, in a build without libarchive.
std::optional<size_t> gzipped_size(std::string_view bytes);

}  // namespace boxwright
