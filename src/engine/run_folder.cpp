#include "engine/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/error.h"
#include "core/text.h"
#include "engine/checkpoints.h"
#include "engine/model_file.h"

namespace boxwright {
namespace {

constexpr const char* kReplacedModelName = "replaced.safetensors";
constexpr std::array kWholeFiles{kModelFileName, kConfigFileName, kSummaryFileName,
                                 kReportFileName};

}  // namespace

RunFolder::RunFolder(fs::path folder) : path(std::move(folder)) {
  create_folder(path);
  // The system lets go of the lock when the process ends, however it ends.
  lock_ = ::open((path / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock_ < 0 || ::flock(lock_, LOCK_EX | LOCK_NB) != 0) {
    const int error = errno;
    ::close(lock_);
    if (error == EWOULDBLOCK)
      throw InputError("Another process is training in {}. Wait for it, or choose another --out.",
                       path);
    throw Failure("Cannot lock {}: {}. Choose another --out.", path,
                  std::generic_category().message(error));
  }
  for (const char* name : kWholeFiles) Draft::remove_abandoned(path / name);
  Draft::remove_abandoned(path / kCheckpointFolderName / kCheckpointPattern);
}

RunFolder::~RunFolder() { ::close(lock_); }

std::optional<fs::path> RunFolder::any_run_file() const {
  for (const char* name : kWholeFiles) {
    if (fs::exists(path / name)) return path / name;
  }
  if (const auto names = logs(); !names.empty()) return path / names[0];
  if (const auto files = list_checkpoints(path); !files.empty()) return files.begin()->second;
  return std::nullopt;
}

void RunFolder::clear() const {
  // One that is there already is from a finished run, and so the better one.
  if (fs::exists(path / kModelFileName) && !fs::exists(path / kReplacedModelName))
    fs::rename(path / kModelFileName, path / kReplacedModelName);
  for (const auto& [step, file] : list_checkpoints(path)) fs::remove(file);
  for (const char* name : kWholeFiles) fs::remove(path / name);
  cut_logs_back({});
}

void RunFolder::drop_replaced_model() const { fs::remove(path / kReplacedModelName); }

std::vector<std::string> RunFolder::logs() const {
  std::vector<std::string> names;
  for (const char* name : {kMetricsFileName, kDlloggerFileName}) {
    if (fs::exists(path / name)) names.emplace_back(name);
  }
  std::error_code ignored;
  for (const auto& entry : fs::recursive_directory_iterator(path / kEventFolderName, ignored)) {
    if (matches(entry.path().filename(), kEventFilePattern))
      names.push_back(entry.path().lexically_relative(path));
  }
  return names;
}

LogLengths RunFolder::mark_logs() const {
  LogLengths lengths;
  for (const std::string& name : logs()) {
    sync_to_disk(path / name);
    lengths[name] = fs::file_size(path / name);
  }
  return lengths;
}

void RunFolder::cut_logs_back(const LogLengths& lengths) const {
  for (const std::string& name : logs()) {
    if (!lengths.contains(name)) {
      fs::remove(path / name);
    } else if (fs::file_size(path / name) > lengths.at(name)) {
      fs::resize_file(path / name, lengths.at(name));
    }
  }
}

}  // namespace boxwright
