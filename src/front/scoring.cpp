#include "front/scoring.h"

#include <iostream>

#include "core/environment.h"
#include "core/error.h"
#include "core/parallel.h"
#include "data/formats/coco_results.h"
#include "data/image_file.h"
#include "data/outline.h"
#include "data/splits.h"
#include "metrics/coco.h"
#include "metrics/voc.h"
#include "printing/json.h"
#include "printing/tables.h"

namespace boxwright::cli {
namespace {

struct ThreadOptions {
  std::optional<int> threads;

  void describe(Schema& schema) {
    schema.field("threads", threads, "Threads that score").between(1, 1024);
  }
};

void require_masks(const Images& images, const std::string& path) {
  if (!has_outlines(images))
    throw InputError("{} has no polygons or masks. Use --iou-type bbox.", path);
  for (const Image& image : images) {
    const auto has_other_size = [&](const Object& object) {
      return object.outline && std::ranges::any_of(object.outline->patches, [&](const Patch& one) {
               return one.is_whole && one.mask.size != image.size;
             });
    };
    const double pixels = box_of(image.size).area();
    if (pixels == 0 || pixels > kMostPixels || std::ranges::any_of(image.objects, has_other_size)) {
      throw InputError(
          "{}: {} is said to be {} x {}, which does not suit its masks. Correct its width and "
          "height.",
          path, image.file, image.size.width, image.size.height);
    }
  }
}

Evaluation score_results_file(const EvalArguments& arguments) {
  DataOptions options{.path = arguments.truth.value_or("")};
  apply_group(arguments.options.flags, "data", options);
  Source source(options, Source::Use::labels_only);
  require_task(source.task(), options.path, Task::detection);
  const bool of_masks = arguments.iou_type == "segm";
  Dataset dataset = (of_masks ? source.with_outlines() : source).read();
  const Images images = take_evaluation_images(dataset, arguments.split);
  if (of_masks) require_masks(images, options.path);
  const auto predictions =
      read_coco_results(arguments.detections, images, dataset.classes, of_masks);
  if (of_masks) return masks_alone(evaluate_masks(images, predictions, dataset.classes), arguments);
  Evaluation evaluation = evaluate_boxes(images, predictions, dataset.classes);
  if (arguments.voc) add_voc_figures(images, predictions, evaluation);
  return evaluation;
}

}  // namespace

void require_task(Task of_data, const std::string& path, Task task) {
  if (of_data != task) {
    throw InputError("{} is labelled for {}, not {}. Give another data set.", path,
                     name_of(of_data), name_of(task));
  }
}

Evaluation masks_alone(const Scores& scores, const EvalArguments& arguments) {
  return {scores, arguments.json ? std::optional(scores) : std::nullopt};
}

void print(const Evaluation& evaluation, bool as_json) {
  std::cout << (as_json ? to_line(to_json(evaluation)) : format_evaluation(evaluation));
}

ExitStatus score_results(const EvalArguments& arguments) {
  if (ranks_launched() > 1)
    throw InputError("--truth is for one process. Start it without mpirun.");
  ThreadOptions options;
  apply_group(arguments.options.flags, "runtime", options);
  start_image_threads(options.threads.value_or(available_cores()));
  print(score_results_file(arguments), arguments.json);
  return kSuccess;
}

}  // namespace boxwright::cli
