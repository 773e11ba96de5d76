#include <page_style.h>

#include "core/format.h"
#include "core/text.h"
#include "engine/run_folder.h"
#include "printing/tables.h"
#include "report/page/sections.h"

namespace boxwright {
namespace page {
namespace {

constexpr int kRefreshSeconds = 30;

Html section(std::string_view title, std::string_view lead, const Html& body) {
  return html("<section><h2>{}</h2><p>{}</p>{}</section>", title, lead, body);
}

Html tiles(const Summary& summary) {
  Html all;
  const auto add = [&](std::string_view name, std::string_view value) {
    all += html(R"(<div class="card"><span>{}</span><b>{}</b></div>)", name, value);
  };
  const Evaluation& best = summary.best.evaluation;
  for (const Figure& figure : best.headline()) add(figure.name, format_figure(figure));
  if (best.best_f1) add("Threshold", formatted("{:.3f}", best.best_f1->threshold));
  add("Epochs", formatted("{:.0f}", summary.progress.epoch));
  add("Images/s", formatted("{:.1f}", summary.progress.images_per_second));
  add("Time", format_duration(summary.progress.seconds));
  return html(R"(<div class="tiles">{}</div>)", all);
}

class Page : public Listener {
 public:
  explicit Page(RunView run) : run_(std::move(run)) {}

  void on_start(const Summary& summary) override {
    summary_ = summary;
    inputs_ = section("What training sees", "Augmented inputs, with their labels.",
                      gallery(illustrate_inputs(run_)));
    describe_best();
    write(/*is_finished=*/false);
  }

  void on_interval(const StepEvent& event) override {
    summary_.progress = event.progress;
    if (since_writing_.seconds() >= kRefreshSeconds) write(/*is_finished=*/false);
  }

  void on_evaluation(const EvaluationEvent& event) override {
    summary_.progress = event.progress;
    if (event.is_best) {
      summary_.best = event;
      describe_best();
    }
    write(/*is_finished=*/false);
  }

  void on_finish(const Summary& summary) override {
    summary_ = summary;
    write(/*is_finished=*/true);
  }

 private:
  void describe_best() {
    const EvaluationEvent& best = summary_.best;
    if (best.evaluation.figures.empty()) return;
    const bool detects = run_.data.task == Task::detection;
    best_ = section("The best model",
                    formatted("From step {}, on {}.", best.progress.step,
                              count_of(run_.data.val.size(), "validation image")),
                    findings(run_, best));
    if (best.diagnosis.worst.empty()) return;
    best_ += section(
        "Its worst images",
        detects ? "Those with most mistakes at its threshold. Often the labels are at fault."
                : "Its surest mistakes. Often the label is at fault.",
        html("{}{}", detects ? mistake_legend() : Html(),
             gallery(illustrate_mistakes(run_, best.diagnosis, best.diagnosis.worst.size()))));
  }

  Html header(bool is_finished) const {
    const Progress& progress = summary_.progress;
    const std::string status = !is_finished
                                   ? formatted("Step {} of {}", progress.step, progress.steps)
                                   : (summary_.stopped_early ? "Stopped early" : "Finished");
    return html(
        R"(<header><p class="brand">Boxwright</p><h1>{}<span class="status {}">{}</span></h1><p>{} at {} × {} · {} · {}</p></header>)",
        name(), is_finished ? "done" : "", status, run_.options.model.name,
        run_.plan.canvas.size.width, run_.plan.canvas.size.height,
        count_of(run_.data.train.size(), "training image"),
        count_of(run_.data.classes.size(), "class"));
  }

  std::string name() const { return fs::canonical(run_.folder).filename(); }

  void write(bool is_finished) {
    const Size canvas = run_.plan.canvas.size;
    const Html refresh =
        is_finished ? Html() : html(R"(<meta http-equiv="refresh" content="{}">)", kRefreshSeconds);
    const Html whole = html(
        R"(<!doctype html><html lang="en"><head><meta charset="utf-8">{})"
        R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">)"
        R"(<meta name="viewport" content="width=device-width, initial-scale=1"><title>{} · Boxwright</title><style>{}</style></head>)"
        R"(<body style="--shape:{:.3f}"><main>{}{}{}{}{}<details class="card"><summary>Options</summary><pre>{}</pre></details></main></body></html>)",
        refresh, name(), Html{kPageStyle}, std::clamp(1.0 * canvas.width / canvas.height, 0.6, 2.0),
        header(is_finished), tiles(summary_),
        section("Training", "A dashed line marks the best model.", curves(run_, summary_)), best_,
        inputs_, to_yaml(settings_of(run_.options)));
    write_atomically(run_.folder / kReportFileName, whole.markup);
    since_writing_ = {};
  }

  RunView run_;
  Summary summary_;
  Html inputs_;
  Html best_;
  Stopwatch since_writing_;
};

}  // namespace
}  // namespace page

std::unique_ptr<Listener> make_page_listener(const RunView& run) {
  return std::make_unique<page::Page>(run);
}

}  // namespace boxwright
