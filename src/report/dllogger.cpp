// NVIDIA's dllogger format: each line is "DLLL" and a JSON object, whose times are strings.

#include "core/format.h"
#include "engine/run_folder.h"
#include "printing/json.h"
#include "report/listeners.h"

namespace boxwright {
namespace {

Json step_of(const Progress& progress) {
  return Json::array({static_cast<int64_t>(progress.epoch), progress.step});
}

Json figures_of(const Evaluation& evaluation) {
  Json figures = to_json({evaluation.flattened()});
  figures.erase("per_class");
  return figures;
}

class Dllogger : public Listener {
 public:
  explicit Dllogger(RunView run) : run_(std::move(run)) {}

  void on_start(const Summary& summary) override {
    const double seconds = summary.progress.seconds;
    write("METADATA", seconds, {{"metric", "throughput"}, {"metadata", {{"unit", "images/s"}}}});
    Json options;
    for (const Setting& setting : settings_of(run_.options)) options[setting.key] = setting.value;
    write("LOG", seconds, {{"step", "PARAMETER"}, {"data", options}});
  }

  void on_interval(const StepEvent& event) override {
    const Json data{{"loss", total_of(event.losses)},
                    {"lr", event.lr},
                    {"throughput", event.progress.images_per_second}};
    write("LOG", event.progress.seconds, {{"step", step_of(event.progress)}, {"data", data}});
  }

  void on_evaluation(const EvaluationEvent& event) override {
    Json data = figures_of(event.evaluation);
    data["validation_loss"] = total_of(event.losses);
    write("LOG", event.progress.seconds, {{"step", step_of(event.progress)}, {"data", data}});
  }

  void on_finish(const Summary& summary) override {
    Json data = figures_of(summary.best.evaluation);
    data.update({{"throughput", summary.progress.images_per_second},
                 {"e2e_training_time", summary.progress.seconds}});
    write("LOG", summary.progress.seconds, {{"step", Json::array()}, {"data", data}});
  }

 private:
  void write(const char* type, double seconds, const Json& content) const {
    using std::chrono::microseconds;
    const auto now = std::chrono::floor<microseconds>(std::chrono::system_clock::now());
    Json line{{"timestamp",
               formatted("{:.6f}", std::chrono::duration<double>(now.time_since_epoch()).count())},
              {"datetime", formatted("{:%F %T}+00:00", now)},
              {"elapsedtime", formatted("{:.6f}", seconds)},
              {"type", type}};
    line.update(content);
    append_to_file(run_.folder / kDlloggerFileName, "DLLL " + to_line(line));
  }

  RunView run_;
};

}  // namespace

std::unique_ptr<Listener> make_dllogger_listener(const RunView& run) {
  return std::make_unique<Dllogger>(run);
}

}  // namespace boxwright
