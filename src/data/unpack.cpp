#include "data/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>

#include <memory>

#include "core/environment.h"
#include "core/error.h"
#include "core/hash.h"
#include "core/log.h"

namespace boxwright {
namespace {

enum class Kind : uint8_t { archive, stream };

constexpr const char* kStreamName = "data";

class Unpacker {
 public:
  Unpacker(const fs::path& file, Kind kind)
      : file_(file), bytes_left_(kLeastRoom + kMostGrowth * fs::file_size(file)) {
    archive_read_support_filter_gzip(reader_.get());
    if (kind == Kind::stream) {
      archive_read_support_format_raw(reader_.get());
    } else {
      for (const auto support : {archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                                 archive_read_support_filter_zstd, archive_read_support_format_tar,
                                 archive_read_support_format_zip})
        support(reader_.get());
    }
    check(archive_read_open_filename(reader_.get(), file.c_str(), kBlock));
  }

  // Only plain files are made. With no links among them, none can lead out of the folder.
  void unpack_into(const fs::path& folder) {
    fs::create_directories(folder);
    size_t links = 0;
    archive_entry* entry = nullptr;
    while (check(archive_read_next_header(reader_.get(), &entry)) != ARCHIVE_EOF) {
      spend(kEntryCost);
      if (archive_entry_filetype(entry) == AE_IFDIR) continue;
      if (archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr) {
        write_entry(folder / path_of(entry));
      } else {
        ++links;
      }
    }
    if (links > 0)
      note("{}: passed over {} links. Pack the files themselves, as tar -h does.", file_, links);
  }

 private:
  static constexpr size_t kBlock = size_t{1} << 20U;
  static constexpr uint64_t kLeastRoom = uint64_t{256} << 20U;
  static constexpr uint64_t kMostGrowth = 100;
  static constexpr uint64_t kEntryCost = 4096;

  ssize_t check(ssize_t status) const {
    if (status >= 0 || status == ARCHIVE_WARN) return status;
    const char* reason = archive_error_string(reader_.get());
    throw InputError("{} is damaged, or is not an archive ({}). Copy it again.", file_,
                     reason != nullptr ? reason : "cut short");
  }

  void spend(uint64_t bytes) {
    if (bytes > bytes_left_)
      throw InputError(
          "{} unpacks to over {} times its size. If that is right, unpack it yourself.", file_,
          kMostGrowth);
    bytes_left_ -= bytes;
  }

  fs::path path_of(archive_entry* entry) const {
    const char* written = archive_entry_pathname(entry);
    std::string name = written != nullptr ? written : "";
    std::ranges::replace(name, '\\', '/');
    fs::path path = fs::path(name).lexically_normal();
    if (path.empty() || path.is_absolute() || *path.begin() == "..")
      throw InputError("{}: the entry '{}' lies outside the archive's folder. Pack it again.",
                       file_, name);
    return path;
  }

  void write_entry(const fs::path& file) {
    fs::create_directories(file.parent_path());
    write_file(file, "");
    while (const ssize_t length =
               check(archive_read_data(reader_.get(), block_.data(), block_.size()))) {
      if (length < 0) check(ARCHIVE_FATAL);  // Such as a wrong checksum, which is only a warning.
      spend(length);
      append_to_file(file, std::string_view(block_).substr(0, length));
    }
  }

  fs::path file_;
  uint64_t bytes_left_;
  std::string block_ = std::string(kBlock, '\0');
  std::unique_ptr<archive, int (*)(archive*)> reader_{archive_read_new(), archive_read_free};
};

// libarchive gives names in the thread's encoding, and cannot give some in plain C's.
class Utf8Names {
 public:
  Utf8Names() = default;
  ~Utf8Names() {
    ::uselocale(earlier_);
    if (locale_ != nullptr) ::freelocale(locale_);
  }
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;

 private:
  locale_t locale_ = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t earlier_ = ::uselocale(locale_);
};

fs::path cached(const fs::path& file, Kind kind) {
  const std::string identity = formatted("{} {} {}", fs::canonical(file), fs::file_size(file),
                                         fs::last_write_time(file).time_since_epoch().count());
  fs::path folder = user_cache_folder() / "boxwright" / formatted("{:016x}", hash_bytes(identity));
  if (fs::exists(folder)) return folder;
  note("Unpacking {} into {}", file, folder);
  const fs::path draft = formatted("{}.{}.tmp", folder, ::getpid());
  std::error_code ignored;
  try {
    const Utf8Names names;
    Unpacker(file, kind).unpack_into(draft);
    ::sync();
    fs::rename(draft, folder, ignored);  // Another process may have been quicker.
  } catch (...) {
    fs::remove_all(draft, ignored);
    throw;
  }
  fs::remove_all(draft, ignored);
  return folder;
}

}  // namespace

fs::path unpacked(const fs::path& archive) { return cached(archive, Kind::archive); }

fs::path decompressed(const fs::path& file) { return cached(file, Kind::stream) / kStreamName; }

std::optional<size_t> gzipped_size(std::string_view bytes) {
  size_t size = 0;
  const auto count = [](archive* /*writer*/, void* total, const void* /*block*/, size_t length) {
    *static_cast<size_t*>(total) += length;
    return static_cast<la_ssize_t>(length);
  };
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_set_filetype(entry.get(), AE_IFREG);
  archive_write_add_filter_gzip(writer.get());
  archive_write_set_format_raw(writer.get());
  archive_write_set_bytes_per_block(writer.get(), 0);
  archive_write_open(writer.get(), &size, nullptr, count, nullptr);
  archive_write_header(writer.get(), entry.get());
  archive_write_data(writer.get(), bytes.data(), bytes.size());
  return archive_write_close(writer.get()) == ARCHIVE_OK ? std::optional(size) : std::nullopt;
}

}  // namespace boxwright
