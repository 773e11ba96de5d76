#include "core/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/error.h"
#include "core/text.h"

namespace boxwright {
namespace {

std::string last_system_error() { return std::generic_category().message(errno); }

[[noreturn]] void fail_to_write(const fs::path& file) {
  const bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  throw Failure("Cannot write {}: {}.{}", file, last_system_error(),
                is_full ? " Free some space, and run the command again." : "");
}

void write_bytes(const fs::path& file, std::string_view bytes, std::ios::openmode mode) {
  std::ofstream stream(file, std::ios::binary | mode);
  stream << bytes;
  stream.close();
  if (!stream) fail_to_write(file);
}

}  // namespace

std::string read_file(const fs::path& file, size_t at_most, size_t offset) {
  std::error_code error;
  const size_t size = fs::file_size(file, error);
  if (error) throw InputError("Cannot read {}: {}. Check the path.", file, error.message());
  std::string bytes(std::min(size - std::min(size, offset), at_most), '\0');
  std::ifstream stream(file, std::ios::binary);
  if (!stream.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes))) {
    throw InputError("Cannot read {}: {}. Check its permissions.", file, last_system_error());
  }
  return bytes;
}

std::string read_text(const fs::path& file) {
  std::string text = read_file(file);
  if (text.find('\0') != std::string::npos) refuse_as_not_text(file);
  text.erase(0, text.size() - without_byte_order_mark(text).size());
  return text;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

void refuse_as_not_text(const fs::path& file) {
  throw InputError("{} is not UTF-8 text. Save it with the UTF-8 encoding.", file);
}

bool sync_to_disk(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool synced = ::fsync(descriptor) == 0;
  return ::close(descriptor) == 0 && synced;
}

Draft::Draft(const fs::path& file)
    : file_(file),
      draft_(fs::absolute(file).replace_filename(
          formatted(".{}.{}.tmp", file.filename(), ::getpid()))),
      stream_(draft_, std::ios::binary) {
  if (!stream_) fail_to_write(file_);
}

Draft::~Draft() {
  std::error_code ignored;
  fs::remove(draft_, ignored);
}

void Draft::remove_abandoned(const fs::path& file) {
  std::error_code ignored;
  const std::string pattern = formatted(".{}.[0-9]*.tmp", file.filename());
  for (const auto& entry : fs::directory_iterator(file.parent_path(), ignored)) {
    if (matches(entry.path().filename(), pattern)) fs::remove(entry, ignored);
  }
}

void Draft::append(std::string_view bytes) {
  if (!(stream_ << bytes)) fail_to_write(file_);
}

void Draft::publish() {
  stream_.close();
  if (!stream_ || !sync_to_disk(draft_)) fail_to_write(file_);
  fs::rename(draft_, file_);
  sync_to_disk(draft_.parent_path());  // Some network file systems cannot; the file itself is safe.
}

void write_atomically(const fs::path& file, std::span<const std::string_view> parts) {
  Draft draft(file);
  for (const std::string_view part : parts) draft.append(part);
  draft.publish();
}

void write_atomically(const fs::path& file, std::string_view bytes) {
  write_atomically(file, std::span(&bytes, 1));
}

void write_file(const fs::path& file, std::string_view bytes) {
  write_bytes(file, bytes, std::ios::trunc);
}

void append_to_file(const fs::path& file, std::string_view bytes) {
  write_bytes(file, bytes, std::ios::app);
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw InputError("Cannot create the folder {}: {}. Choose another.", folder, error.message());
  }
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const auto real = [](const fs::path& any) { return fs::weakly_canonical(fs::absolute(any)); };
  const fs::path relative = real(path).lexically_relative(real(folder));
  return !relative.empty() && *relative.begin() != "..";
}

std::string extension_of(const fs::path& file) { return lowercase(file.extension().string()); }

}  // namespace boxwright
