#include <iostream>
#include <set>

#include "cli/commands.h"
#include "cli/outputs.h"
#include "core/error.h"
#include "core/log.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/image_file.h"
#include "engine/predictor.h"
#include "engine/runtime.h"
#include "report/predictions.h"

namespace boxwright::cli {
namespace {

struct Inputs {
  std::vector<std::string> files;
  std::vector<std::string> names;  // Within the folder that was given.
};

Inputs list_inputs(const PredictArguments& arguments) {
  Inputs inputs;
  for (const std::string& input : arguments.inputs) {
    if (!fs::exists(input))
      throw InputError("There is no file or folder {}. Check the path.", input);
    if (!fs::is_directory(input)) {
      inputs.files.push_back(input);
      inputs.names.emplace_back(file_name_of(input));
      continue;
    }
    if (arguments.out) refuse_inside(*arguments.out, input);
    const FileTree tree = FileTree::list(input);
    const std::vector<std::string> images = tree.images();
    if (images.empty()) throw InputError("There are no images in {}. Check the path.", input);
    for (const std::string& image : images) {
      inputs.files.push_back(tree.path_of(image));
      inputs.names.push_back(image);
    }
  }
  return inputs;
}

// A file of its own for each drawing, and never among the inputs.
std::vector<fs::path> plan_drawings(const Inputs& inputs, const fs::path& out, bool overwrite) {
  const auto real_folder = [](const fs::path& file) {
    return fs::weakly_canonical(fs::absolute(file)).parent_path();
  };
  std::set<fs::path> input_folders;
  for (const std::string& file : inputs.files) {
    input_folders.insert({real_folder(file), fs::canonical(fs::absolute(file).parent_path())});
  }
  std::set<fs::path> taken;
  std::vector<fs::path> drawings;
  for (const std::string& name : inputs.names) {
    const fs::path stem = (out / name).replace_extension();
    fs::path drawing = std::format("{}.jpg", stem);
    for (int copy = 2; !taken.insert(drawing).second; ++copy)
      drawing = std::format("{}-{}.jpg", stem, copy);
    if (input_folders.contains(real_folder(drawing))) {
      throw InputError("{} is an input's folder. Give --out another.", drawing.parent_path());
    }
    refuse_existing(drawing, overwrite);
    drawings.push_back(drawing);
  }
  return drawings;
}

double choose_threshold(const std::optional<double>& given, const ModelInfo& info) {
  if (given) {
    if (*given >= 0 && *given <= 1) return *given;
    throw InputError("--threshold is {}, but must be between 0 and 1.", *given);
  }
  if (info.task() == Task::classification) return 0;
  const double threshold = info.threshold.value_or(0.5);
  note("Threshold: {:.3f}, {}", threshold,
       info.threshold ? "which had the best F1 in validation"
                      : "as the model found nothing in validation");
  return threshold;
}

}  // namespace

ExitStatus predict(const PredictArguments& arguments) {
  const Runtime runtime = start_runtime(arguments.options.flags);
  const TrainedModel model = load_model(arguments.run);
  const Inputs inputs = list_inputs(arguments);
  const std::vector<fs::path> drawings =
      arguments.out ? plan_drawings(inputs, *arguments.out, arguments.overwrite)
                    : std::vector<fs::path>();
  const double threshold = choose_threshold(arguments.threshold, model.info);

  size_t unreadable = 0;
  const auto report = [&](std::span<Subject> batch) {
    std::vector<std::string> lines(batch.size());
    parallel_for_each(batch.size(), [&](size_t i) {
      Subject& subject = batch[i];
      if (!subject.problem.empty()) return;
      const std::string& file = inputs.files[subject.index];
      const Findings findings(subject.prediction, model.info.task(), model.info.classes, threshold);
      lines[i] =
          arguments.json ? findings.as_json_line(file, subject.size) : findings.as_text_line(file);
      if (!arguments.out) return;
      findings.draw_on(subject.pixels);
      create_folder(drawings[subject.index].parent_path());
      write_image(drawings[subject.index], subject.pixels);
    });
    for (size_t i = 0; i < batch.size(); ++i) {
      std::cout << lines[i];
      if (batch[i].problem.empty()) continue;
      log_line(batch[i].problem);
      ++unreadable;
    }
  };
  predict_files(*make_native_predictor(model, runtime.precision), inputs.files,
                runtime.loader_threads, arguments.out ? Pixels::keep : Pixels::discard, report);

  if (arguments.out)
    note("Drew {} in {}", count_of(inputs.files.size() - unreadable, "image"), *arguments.out);
  if (unreadable > 0) note("{} could not be read.", count_of(unreadable, "image"));
  return unreadable > 0 ? kBadInput : kSuccess;
}

}  // namespace boxwright::cli
