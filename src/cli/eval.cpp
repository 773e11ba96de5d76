#include <iostream>

#include "cli/commands.h"
#include "cli/open_model.h"
#include "cli/outputs.h"
#include "core/error.h"
#include "data/classes.h"
#include "data/formats/coco_results.h"
#include "engine/evaluate.h"
#include "engine/runtime.h"
#include "metrics/coco.h"
#include "report/json.h"
#include "report/tables.h"

namespace boxwright::cli {
namespace {

DataOptions data_options(const EvalArguments& arguments, const std::optional<std::string>& path) {
  DataOptions options;
  if (path) {
    options.path = *path;
  } else {
    const fs::path config = fs::path(arguments.run.value_or("")) / kConfigFileName;
    if (!fs::exists(config)) throw InputError("Name a data set too: boxwright eval MODEL DATA");
    apply_group(read_settings(config), "data", options);
  }
  apply_group(arguments.options.flags, "data", options);
  return options;
}

void require_task(const Source& source, const std::string& path, Task task) {
  if (source.task() != task) {
    throw InputError("{} is labelled for {}, not {}. Give another data set.", path,
                     name_of(source.task()), name_of(task));
  }
}

Evaluation score_results_file(const EvalArguments& arguments) {
  const DataOptions options = data_options(arguments, arguments.truth);
  const Source source(options.path, options.format, Source::Use::labels_only);
  require_task(source, options.path, Task::detection);
  Dataset dataset = source.read();
  const Images images = take_evaluation_images(dataset, arguments.split);
  return evaluate_boxes(images, read_coco_results(arguments.detections, images, dataset.classes),
                        dataset.classes);
}

Evaluation score_model(const EvalArguments& arguments, const Runtime& runtime) {
  if (!arguments.run) throw InputError("Name a run, or give --truth and --detections.");
  const auto predictor = open_model(*arguments.run, arguments.options.flags, runtime, 1);
  const ModelInfo& info = predictor->info;
  const DataOptions options = data_options(arguments, arguments.data);
  const bool wants_val = split_of_path(arguments.split.value_or(kVal)) == kVal;
  const bool has_own_val = wants_val && !options.val.empty();
  const std::string& path = has_own_val ? options.val : options.path;
  const Source source(path, has_own_val ? "auto" : options.format);
  require_task(source, path, info.task());
  Dataset dataset = source.read();
  Images images =
      take_evaluation_images(dataset, has_own_val ? std::nullopt : arguments.split, info.holdout);
  match_classes(images, dataset.task, dataset.classes, info.classes);
  return evaluate(*predictor, images, runtime.threads);
}

}  // namespace

ExitStatus eval(const EvalArguments& arguments) {
  const Runtime runtime = start_runtime(arguments.options.flags);
  const Evaluation evaluation =
      arguments.truth ? score_results_file(arguments) : score_model(arguments, runtime);
  std::cout << (arguments.json ? to_line(to_json(evaluation)) : format_evaluation(evaluation));
  return kSuccess;
}

}  // namespace boxwright::cli
