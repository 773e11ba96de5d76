#pragma once

#include <memory>

#include "engine/events.h"
#include "engine/plan.h"

namespace boxwright {

// What a listener may know of its run.
struct RunView {
  fs::path folder;
  const RunOptions& options;
  const Plan& plan;
  const TrainingData& data;
};

// A progress bar on a terminal, or a line a minute in a log, and a line for each evaluation.
std::unique_ptr<Listener> make_console_listener();

// Each of these writes one thing in the run's folder. The page reads the metrics, so it must come
// after them. The summary must come last, as it marks the run as whole.
std::unique_ptr<Listener> make_metrics_listener(const RunView& run);
std::unique_ptr<Listener> make_dllogger_listener(const RunView& run);
std::unique_ptr<Listener> make_tensorboard_listener(const RunView& run);
std::unique_ptr<Listener> make_page_listener(const RunView& run);
std::unique_ptr<Listener> make_summary_listener(const RunView& run);

}  // namespace boxwright
