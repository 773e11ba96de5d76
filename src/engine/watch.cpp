#include "engine/watch.h"

#include <thread>

#include "core/error.h"
#include "core/log.h"
#include "engine/training_state.h"
#include "weights/bundle.h"

namespace boxwright {
namespace {

constexpr std::chrono::milliseconds kPause(250);

std::optional<TensorFile> try_to_read(const fs::path& file) {
  try {
    return read_checkpoint(file);
  } catch (const InputError& error) {
    // Training removes old checkpoints as it goes.
    if (fs::exists(file)) note("Passing over a checkpoint: {}", error.what());
    return std::nullopt;
  }
}

}  // namespace

void watch_checkpoints(const fs::path& run, double timeout,
                       const std::function<void(int64_t step, const TrainedModel&)>& receive) {
  int64_t last_step = 0;  // The one at step 0 has learnt nothing.
  bool has_scored = false;
  for (Stopwatch waiting;;) {
    const bool has_finished = fs::exists(run / kSummaryFileName);
    const std::map<int64_t, fs::path> files = list_checkpoints(run);
    if (const auto next = files.upper_bound(last_step); next != files.end()) {
      last_step = next->first;
      if (const auto checkpoint = try_to_read(next->second)) {
        receive(last_step, load_model(*checkpoint, next->second));
        has_scored = true;
      }
      waiting = {};
    } else if (has_finished || waiting.seconds() >= timeout) {
      if (!has_scored)
        throw InputError(
            "No checkpoint came in {} that could be read. Check the path, or raise --timeout.",
            run);
      if (!has_finished) note("No new checkpoint came in {} seconds.", timeout);
      return;
    } else {
      std::this_thread::sleep_for(kPause);
    }
  }
}

void watch_tensorflow_checkpoints(
    const fs::path& folder, double timeout,
    const std::function<void(int64_t number, const fs::path& prefix)>& receive) {
  fs::path last;
  for (Stopwatch waiting;; std::this_thread::sleep_for(kPause)) {
    if (const auto latest = find_tensorflow_checkpoint(folder); latest && *latest != last) {
      last = *latest;
      receive(number_of_checkpoint(last), last);
      waiting = {};
    }
    if (waiting.seconds() >= timeout) return;
  }
}

}  // namespace boxwright
