#include "engine/run_folder.h"
#include "printing/json.h"
#include "report/listeners.h"

namespace boxwright {
namespace {

Json record(const char* kind, const Progress& progress, const Losses& losses) {
  return {{"event", kind},
          {"step", progress.step},
          {"epoch", progress.epoch},
          {"seconds", progress.seconds},
          {"loss", total_of(losses)},
          {"losses", losses}};
}

class MetricsLog : public Listener {
 public:
  explicit MetricsLog(const RunView& run) : file_(run.folder / kMetricsFileName) {}

  void on_interval(const StepEvent& event) override {
    Json line = record("train", event.progress, event.losses);
    line.update({{"lr", event.lr}, {"images_per_second", event.progress.images_per_second}});
    append_to_file(file_, to_line(line));
  }

  void on_evaluation(const EvaluationEvent& event) override {
    Json line = record("eval", event.progress, event.losses);
    line["is_best"] = event.is_best;
    line.update(to_json(event.evaluation));
    append_to_file(file_, to_line(line));
  }

 private:
  fs::path file_;
};

class SummaryFile : public Listener {
 public:
  explicit SummaryFile(const RunView& run) : file_(run.folder / kSummaryFileName) {}

  void on_finish(const Summary& summary) override {
    const Json whole{{"steps", summary.progress.step},
                     {"epochs", summary.progress.epoch},
                     {"skipped_steps", summary.skipped_steps},
                     {"stopped_early", summary.stopped_early},
                     {"seconds", summary.laps.total()},
                     {"seconds_waiting_for_data", summary.laps.of("data")},
                     {"seconds_evaluating", summary.laps.of("evaluating")},
                     {"seconds_by_part", summary.laps.seconds},
                     {"images_per_second", summary.progress.images_per_second},
                     {"best_step", summary.best.progress.step},
                     {"best", to_json(summary.best.evaluation)}};
    write_atomically(file_, whole.dump(2) + '\n');
  }

 private:
  fs::path file_;
};

}  // namespace

std::unique_ptr<Listener> make_metrics_listener(const RunView& run) {
  return std::make_unique<MetricsLog>(run);
}

std::unique_ptr<Listener> make_summary_listener(const RunView& run) {
  return std::make_unique<SummaryFile>(run);
}

}  // namespace boxwright
