#include <iostream>
#include <set>

#include "cli/commands.h"
#include "cli/open_model.h"
#include "core/error.h"
#include "core/log.h"
#include "data/classes.h"
#include "engine/evaluate.h"
#include "engine/run_folder.h"
#include "engine/starting_model.h"
#include "engine/watch.h"
#include "front/scoring.h"
#include "metrics/voc.h"
#include "printing/json.h"
#include "printing/tables.h"

namespace boxwright::cli {
namespace {

DataOptions data_options(const EvalArguments& arguments, const std::optional<std::string>& path) {
  const std::optional<DataOptions> options =
      data_of(arguments.paths.empty() ? "" : arguments.paths[0], arguments.options, path);
  if (!options) throw InputError("Name a data set too: boxwright eval MODEL DATA");
  return *options;
}

// Scores models on one set of images, which the first of them decides.
class Examiner {
 public:
  Examiner(const EvalArguments& arguments, std::optional<std::string> data, int threads)
      : arguments_(arguments), data_(std::move(data)), threads_(threads) {}

  Evaluation score(const Predictor& predictor, const std::string& name) {
    const ModelInfo& info = predictor.info;
    if (images_.empty()) read_images(info);
    require_task(dataset_.task, path_, info.task());
    if (arguments_.voc && info.task() != Task::detection)
      throw InputError("--voc scores boxes, and {} is a classifier. Leave it out.", name);
    if (arguments_.iou_type == "segm" && !(info.options.has_masks() && has_outlines(images_)))
      throw InputError("--iou-type segm needs masks, and {} has none. Leave it out.",
                       info.options.has_masks() ? path_ : name);
    if (checked_.insert(name).second && warn_of_known_images(images_, info.holdout, name) &&
        checked_.size() == 1 && !arguments_.split && !is_val_) {
      throw InputError(
          "The model trained on these images. Give other data, or --split all to score them all "
          "the same.");
    }
    Images images = images_;
    match_classes(images, dataset_.task, dataset_.classes, info.classes);
    const std::vector<Prediction> predictions =
        all_ranks_predictions(predict_share(predictor, images, threads_));
    Evaluation evaluation = evaluate(info, images, predictions);
    if (arguments_.iou_type == "segm") return masks_alone(evaluation.decisive(), arguments_);
    if (arguments_.voc) add_voc_figures(images, predictions, evaluation);
    return evaluation;
  }

 private:
  void read_images(const ModelInfo& info) {
    const DataOptions options = data_options(arguments_, data_);
    const bool has_own_val =
        split_of_path(arguments_.split.value_or(kVal)) == kVal && !options.val.empty();
    path_ = has_own_val ? options.val : options.path;
    Source source(has_own_val ? options.for_val() : options);
    // Of several runs, a later one may have masks.
    if (info.options.has_masks() || arguments_.paths.size() > (data_ ? 2U : 1U))
      source.with_outlines();
    require_task(source.task(), path_, info.task());
    dataset_ = source.read();
    is_val_ = has_own_val || dataset_.splits.contains(kVal);
    images_ = take_evaluation_images(dataset_, has_own_val ? std::nullopt : arguments_.split,
                                     info.holdout);
    thin_out(images_, options.val_every);
  }

  const EvalArguments& arguments_;
  std::optional<std::string> data_;
  int threads_;
  std::string path_;
  Dataset dataset_;
  Images images_;
  bool is_val_ = false;
  std::set<std::string> checked_;
};

void print_labelled(Json label, const Evaluation& evaluation) {
  label.update(to_json(evaluation));
  std::cout << to_line(label);
}

void watch(const EvalArguments& arguments, Examiner& examiner, const Runtime& runtime) {
  const std::string& run = arguments.paths[0];
  const auto score = [&](int64_t step, const TrainedModel& model) {
    const Evaluation evaluation = examiner.score(*make_native_predictor(model, runtime), run);
    if (arguments.json) {
      print_labelled({{"step", step}}, evaluation);
    } else {
      std::cout << formatted("step {}  {}\n", step, format_headline(evaluation));
    }
    std::cout.flush();
  };
  if (!tensorflow_checkpoint_at(run)) {
    watch_checkpoints(run, arguments.timeout, score);
    return;
  }
  // Its checkpoints go by their numbers.
  watch_tensorflow_checkpoints(run, arguments.timeout, [&](int64_t number, const fs::path& prefix) {
    score(number, load_any_model(prefix, project_for(prefix, arguments.options)));
  });
}

void score_models(const EvalArguments& arguments, const Runtime& runtime) {
  std::vector<std::string> runs = arguments.paths;
  if (runs.empty()) throw InputError("Name a run, or give --truth and --detections.");
  std::optional<std::string> data;
  if (runs.size() > 1 && !names_a_model(runs.back())) {
    data = runs.back();
    runs.pop_back();
  }
  Examiner examiner(arguments, data, runtime.threads);
  if (arguments.watch) {
    if (runs.size() > 1 || fs::is_regular_file(runs[0]))
      throw InputError("--watch takes one run's folder.");
    watch(arguments, examiner, runtime);
    return;
  }
  std::vector<NamedEvaluation> all;
  all.reserve(runs.size());
  for (const std::string& run : runs)
    all.push_back({run, examiner.score(*open_model(run, arguments.options, runtime, 1), run)});
  if (!comm::is_first()) return;
  if (all.size() == 1) {
    print(all[0].evaluation, arguments.json);
  } else if (arguments.json) {
    for (const auto& [run, evaluation] : all) print_labelled({{"run", run}}, evaluation);
  } else {
    std::cout << format_comparison(all);
  }
}

}  // namespace

ExitStatus eval(const EvalArguments& given) {
  EvalArguments arguments = given;
  std::ranges::copy_if(given.paths, std::back_inserter(arguments.options.overrides), is_override);
  std::erase_if(arguments.paths, is_override);
  comm::join();
  if (!comm::is_alone() && arguments.watch)
    throw InputError("--watch is for one process. Start it without mpirun.");
  score_models(arguments, start_runtime(arguments.options.flags));
  return kSuccess;
}

}  // namespace boxwright::cli
