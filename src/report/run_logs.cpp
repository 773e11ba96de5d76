#include "report/json.h"
#include "report/listeners.h"

namespace boxwright {
namespace {

Json record(const char* kind, const Progress& progress) {
  return {{"event", kind},
          {"step", progress.step},
          {"epoch", progress.epoch},
          {"seconds", progress.seconds}};
}

class RunLogs : public Listener {
 public:
  explicit RunLogs(fs::path run) : run_(std::move(run)) {}

  void on_step(const StepEvent& event) override {
    constexpr int kStepsPerLine = 10;
    for (const auto& [name, value] : event.losses) loss_sums_[name] += value;
    if (++steps_summed_ < kStepsPerLine && event.progress.step < event.progress.steps) return;
    StepEvent mean = event;
    for (auto& [name, value] : mean.losses)
      value = std::exchange(loss_sums_[name], 0) / steps_summed_;
    steps_summed_ = 0;

    Json line = record("train", event.progress);
    line.update({{"loss", mean.total_loss()},
                 {"losses", mean.losses},
                 {"lr", event.lr},
                 {"images_per_second", event.images_per_second}});
    append_to_file(run_ / kMetricsFileName, to_line(line));
  }

  void on_evaluation(const EvaluationEvent& event) override {
    Json line = record("eval", event.progress);
    line["is_best"] = event.is_best;
    line.update(to_json(event.evaluation));
    append_to_file(run_ / kMetricsFileName, to_line(line));
  }

  void on_finish(const Summary& summary) override {
    const Json whole{{"steps", summary.progress.step},
                     {"epochs", summary.progress.epoch},
                     {"seconds", summary.progress.seconds},
                     {"seconds_waiting_for_data", summary.seconds_waiting_for_data},
                     {"seconds_evaluating", summary.seconds_evaluating},
                     {"images_per_second", summary.images_per_second},
                     {"best_step", summary.best.progress.step},
                     {"best", to_json(summary.best.evaluation)}};
    write_atomically(run_ / kSummaryFileName, whole.dump(2) + '\n');
  }

 private:
  fs::path run_;
  std::map<std::string, double> loss_sums_;
  int steps_summed_ = 0;
};

}  // namespace

std::unique_ptr<Listener> make_log_listener(const fs::path& run) {
  return std::make_unique<RunLogs>(run);
}

}  // namespace boxwright
