#pragma once

#include <memory>

#include "core/files.h"
#include "engine/events.h"

namespace boxwright {

constexpr const char* kMetricsFileName = "metrics.jsonl";
constexpr const char* kSummaryFileName = "summary.json";

// A progress bar on a terminal, or a line a minute in a log, and a line for each evaluation.
std::unique_ptr<Listener> make_console_listener();

// Writes the metrics and the summary into a run folder.
std::unique_ptr<Listener> make_log_listener(const fs::path& run);

}  // namespace boxwright
