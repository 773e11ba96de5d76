#include "weights/hub.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "core/companions.h"
#include "core/environment.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "weights/download.h"

namespace boxwright {
namespace {

constexpr const char* kFileName = "model.safetensors";
constexpr size_t kCommitLength = 40;
constexpr size_t kSha256Length = 64;

bool is_switched_on(const char* name) {
  const std::string value = lowercase(variable(name));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

fs::path hub_home() { return folder_variable("HF_HOME", user_cache_folder() / "huggingface"); }

fs::path hub_cache() {
  return folder_variable("HF_HUB_CACHE",
                         folder_variable("HUGGINGFACE_HUB_CACHE", hub_home() / "hub"));
}

std::string hub_token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  const fs::path file = folder_variable("HF_TOKEN_PATH", hub_home() / "token");
  return std::string(trim(variable("HF_TOKEN", fs::exists(file) ? read_file(file) : "")));
}

// Names from the user and the server become parts of paths.
bool is_plain_name(std::string_view name) {
  return !name.empty() && !name.starts_with('.') &&
         std::ranges::all_of(name, [](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-';
         });
}

// Keeps two processes from writing one file, as the hub's own tools do.
class FileLock {
 public:
  explicit FileLock(const fs::path& file) {
    create_folder(file.parent_path());
    descriptor_ = ::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) throw Failure("Cannot write {}. Set HF_HOME to another folder.", file);
    ::flock(descriptor_, LOCK_EX);  // Where locks do not work, the checksum still catches a clash.
  }
  ~FileLock() { ::close(descriptor_); }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  int descriptor_;
};

class Repository {
 public:
  explicit Repository(std::string_view source) {
    const std::string_view path = source.substr(source.find(':') + 1);
    const size_t at = path.find('@');
    const auto parts = split(path.substr(0, at), "/");
    revision_ = at == std::string_view::npos ? "main" : path.substr(at + 1);
    if (parts.size() != 2 || !std::ranges::all_of(parts, is_plain_name) ||
        !is_plain_name(revision_)) {
      throw InputError(
          "'{}' names no model on the hub. Write hf:OWNER/NAME, or hf:OWNER/NAME@REVISION.",
          source);
    }
    folder_ = hub_cache() / formatted("models--{}--{}", parts[0], parts[1]);
    std::string endpoint = variable("HF_ENDPOINT", "https://huggingface.co");
    if (endpoint.ends_with('/')) endpoint.pop_back();
    url_ = formatted("{}/{}/{}/resolve/{}/{}", endpoint, parts[0], parts[1], revision_, kFileName);
  }

  const std::string& url() const { return url_; }

  fs::path cached_file() const {
    const fs::path ref = folder_ / "refs" / revision_;
    return snapshot(fs::exists(ref) ? std::string(trim(read_file(ref))) : revision_);
  }

  void download() const {
    if (is_switched_on("HF_HUB_OFFLINE"))
      throw Failure("HF_HUB_OFFLINE is set, and it is not in {}", hub_cache());
    const double timeout = parse_number(variable("HF_HUB_DOWNLOAD_TIMEOUT")).value_or(30);
    const std::string certificates =
        variable("SSL_CERT_FILE", find_companion("cacert.pem").value_or(""));
    const Request request{url_, hub_token(), variable("CURL_CA_BUNDLE", certificates),
                          std::lround(std::clamp(timeout, 1.0, 3600.0))};
    auto headers = fetch_headers(request);
    const std::string commit = headers["x-repo-commit"];
    const std::string tag = headers[headers.contains("x-linked-etag") ? "x-linked-etag" : "etag"];
    const auto tag_parts = split(tag, "\"");  // "..." or W/"..."
    const std::string sha256(tag_parts.empty() ? "" : tag_parts.back());
    if (commit.size() != kCommitLength || sha256.size() != kSha256Length ||
        !is_plain_name(commit + sha256) || !is_plain_name(sha256)) {
      throw Failure("the server gave no commit and checksum for it");
    }

    const FileLock lock(hub_cache() / ".locks" / folder_.filename() / (sha256 + ".lock"));
    for (const fs::path& folder :
         {folder_ / "blobs", folder_ / "refs", snapshot(commit).parent_path()}) {
      create_folder(folder);
    }
    if (!fs::exists(folder_ / "blobs" / sha256)) download_blob(request, sha256);
    fs::remove(snapshot(commit));
    fs::create_symlink(fs::path("../../blobs") / sha256, snapshot(commit));
    if (revision_ != commit) write_atomically(folder_ / "refs" / revision_, commit);
  }

 private:
  fs::path snapshot(const std::string& commit) const {
    return folder_ / "snapshots" / commit / kFileName;
  }

  void download_blob(const Request& request, const std::string& sha256) const {
    const fs::path part = folder_ / "blobs" / (sha256 + ".incomplete");
    note("Downloading {} into {}", url_, hub_cache());
    continue_download(request, part);
    const std::string bytes = read_file(part);
    const bool is_intact = sha256_of(bytes) == sha256;
    if (is_intact) write_atomically(folder_ / "blobs" / sha256, bytes);
    fs::remove(part);
    if (!is_intact) throw Failure("what arrived does not match its checksum");
  }

  std::string revision_;
  fs::path folder_;
  std::string url_;
};

}  // namespace

fs::path fetch_from_hub(std::string_view source) {
  const Repository repository(source);
  try {
    if (!fs::exists(repository.cached_file())) repository.download();
  } catch (const Failure& failure) {
    throw Failure(
        "Cannot get {}: {}.\nRun the command again to go on with the download; or fetch {} by "
        "other "
        "means and give --weights FILE; or give --weights none to start from random weights, which "
        "is less accurate.",
        source, failure.what(), repository.url());
  }
  return repository.cached_file();
}

}  // namespace boxwright
