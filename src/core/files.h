#pragma once

#include <filesystem>
#include <fstream>
#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "core/format.h"

namespace boxwright {

namespace fs = std::filesystem;

std::string read_file(const fs::path& file, size_t at_most = std::numeric_limits<size_t>::max(),
                      size_t offset = 0);

// UTF-8 text, without its byte order mark.
std::string read_text(const fs::path& file);
std::string_view without_byte_order_mark(std::string_view text);
[[noreturn]] void refuse_as_not_text(const fs::path& file);

// A file that is written under a hidden name, and takes its place only when it is whole. Readers
// see the old file or the new one, even after a power cut.
class Draft {
 public:
  explicit Draft(const fs::path& file);
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  void append(std::string_view bytes);
  void publish();

  // Removes the drafts of it that killed processes left. Its name may be a pattern.
  static void remove_abandoned(const fs::path& file);

 private:
  fs::path file_;
  fs::path draft_;
  std::ofstream stream_;
};

void write_atomically(const fs::path& file, std::span<const std::string_view> parts);
void write_atomically(const fs::path& file, std::string_view bytes);

// For files that can be made again, and are too many to sync one by one.
void write_file(const fs::path& file, std::string_view bytes);
void append_to_file(const fs::path& file, std::string_view bytes);

bool sync_to_disk(const fs::path& path);

void create_folder(const fs::path& folder);

// Whether the path is the folder or lies below it, once links are followed.
bool is_within(const fs::path& path, const fs::path& folder);

// Such as ".jpg", in lower case.
std::string extension_of(const fs::path& file);

}  // namespace boxwright
