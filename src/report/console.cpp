#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <iostream>

#include "core/log.h"
#include "core/text.h"
#include "printing/tables.h"
#include "report/listeners.h"

namespace boxwright {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

// 0 if standard error is no terminal.
size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

std::string bar_of(const Progress& progress) {
  constexpr int64_t kWidth = 16;
  return formatted("[{:{}}]", std::string(kWidth * progress.step / progress.steps, '='), kWidth);
}

class Console : public Listener {
 public:
  ~Console() override { clear_bar(); }

  void on_start(const Summary& summary) override {
    status_ = formatted("step {}/{}", summary.progress.step, summary.progress.steps);
    shown_at_ = summary.progress.seconds;
  }

  void on_step(const StepEvent& event) override {
    constexpr double kSmoothing = 0.05;
    const Progress& progress = event.progress;
    loss_ = std::lerp(loss_, total_of(event.losses), std::max(kSmoothing, 1 / ++steps_seen_));
    const double seconds_left = progress.seconds / static_cast<double>(progress.step) *
                                static_cast<double>(progress.steps - progress.step);
    status_ =
        formatted("step {}/{}  loss {:.3f}  {:.1f} images/s  {} left", progress.step,
                  progress.steps, loss_, progress.images_per_second, format_duration(seconds_left));

    const size_t columns = terminal_columns();
    if (progress.seconds < shown_at_ + (columns > 0 ? 0.1 : 60)) return;
    shown_at_ = progress.seconds;
    has_bar_ = columns > 0;
    if (has_bar_) {
      std::cerr << formatted("{}{:.{}}", kClearLine, bar_of(progress) + ' ' + status_, columns - 1);
    } else {
      log_line(status_);
    }
  }

  void on_evaluation(const EvaluationEvent& event) override {
    clear_bar();

    note("{}  {}  val loss {:.3f}{}", status_, format_headline(event.evaluation),
         total_of(event.losses), event.is_best ? "  saved" : "");
    shown_at_ = event.progress.seconds;
  }

  void on_finish(const Summary& summary) override {
    if (summary.stopped_early)
      note("Stopped early, as train.patience evaluations brought no gain.");
    if (summary.skipped_steps > 0) note("Skipped {}.", count_of(summary.skipped_steps, "step"));
    note("Trained in {}. The best model is from step {}; on the validation images it scores:",
         format_duration(summary.progress.seconds), summary.best.progress.step);
  }

 private:
  void clear_bar() {
    if (std::exchange(has_bar_, false)) std::cerr << kClearLine;
  }

  double loss_ = 0;
  double steps_seen_ = 0;
  std::string status_;
  double shown_at_ = 0;
  bool has_bar_ = false;
};

}  // namespace

std::unique_ptr<Listener> make_console_listener() { return std::make_unique<Console>(); }

}  // namespace boxwright
