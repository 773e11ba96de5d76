#include <iostream>

#include "cli/open_model.h"
#include "cli/predict_outputs.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "engine/prediction_stream.h"

namespace boxwright::cli {
namespace {

double choose_threshold(const std::optional<double>& given, const ModelInfo& info) {
  if (given) {
    if (*given >= 0 && *given <= 1) return *given;
    throw InputError("--threshold is {}, but must be between 0 and 1.", *given);
  }
  if (info.task() == Task::classification) return 0;
  const double threshold = info.threshold.value_or(kFallbackThreshold);
  note("Threshold: {:.3f}, {}", threshold,
       info.threshold ? "which had the best F1 in validation"
                      : "as the model has none from validation");
  return threshold;
}

}  // namespace

ExitStatus predict(const PredictArguments& arguments) {
  const Inputs inputs(arguments.inputs);
  const Runtime runtime = start_runtime(arguments.options.flags);
  const Crew crew = Crew::for_files(inputs.files, runtime.threads);
  const auto predictor = open_model(arguments.run, arguments.options, runtime, crew.threads_each);
  const ModelInfo& info = predictor->info;
  const double threshold = choose_threshold(arguments.threshold, info);
  const auto outputs = make_outputs(arguments, inputs, info);
  for (const auto& output : outputs) output->start();
  const auto findings_of = [&](const Subject& subject) {
    return Findings(subject.prediction, info.task(), info.classes, threshold);
  };

  size_t done = 0;
  size_t unreadable = 0;
  Receivers receivers;
  if (arguments.out) {
    receivers.with_pixels = [&](Subject& subject) {
      for (const auto& output : outputs) output->with_pixels(subject, findings_of(subject));
    };
  }
  receivers.in_order = [&](const Subject& subject) {
    if (!subject.problem.empty()) {
      log_line(subject.problem);
      ++unreadable;
      return;
    }
    const Findings findings = findings_of(subject);
    std::cout << (arguments.json ? findings.as_json_line(subject) : findings.as_text_line(subject));
    for (const auto& output : outputs) output->in_order(subject, findings);
    ++done;
  };
  predict_files(*predictor, inputs.files, crew, receivers);

  for (const auto& output : outputs) output->finish(done);
  if (unreadable > 0) note("{} could not be read.", count_of(unreadable, "file"));
  return unreadable > 0 ? kBadInput : kSuccess;
}

}  // namespace boxwright::cli
