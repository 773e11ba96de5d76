#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/files.h"

namespace boxwright {

constexpr const char* kConfigFileName = "config.yaml";
constexpr const char* kMetricsFileName = "metrics.jsonl";
constexpr const char* kDlloggerFileName = "dllogger.json";
constexpr const char* kSummaryFileName = "summary.json";
constexpr const char* kReportFileName = "report.html";
constexpr const char* kEventFolderName = "tensorboard";
constexpr const char* kEventFilePattern = "events.out.tfevents.*.boxwright";

using LogLengths = std::map<std::string, uintmax_t>;

// A run's folder, which no other process can take while this one lives. It touches only the files
// that a run writes.
class RunFolder {
 public:
  explicit RunFolder(fs::path folder);
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  // One of a run's files that is there, if any is.
  std::optional<fs::path> any_run_file() const;
  // Removes the run. Its model stays under another name until `drop_replaced_model`.
  void clear() const;
  void drop_replaced_model() const;

  // Makes the logs durable as far as they go now.
  LogLengths mark_logs() const;
  void cut_logs_back(const LogLengths& lengths) const;

  const fs::path path;

 private:
  std::vector<std::string> logs() const;

  int lock_ = -1;
};

}  // namespace boxwright
