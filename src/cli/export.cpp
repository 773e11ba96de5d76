#include "export/export.h"

#include <iostream>

#include "cli/commands.h"
#include "cli/export_costs.h"
#include "cli/open_model.h"
#include "compress/compress.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/classes.h"
#include "engine/options.h"
#include "engine/run_folder.h"
#include "front/outputs.h"
#include "front/scoring.h"

namespace boxwright::cli {
namespace {

bool takes_floats(const ExportArguments& arguments) {
  const std::string& type = arguments.input_type;
  if (type == "image_tensor") return false;
  if (type == "float_image_tensor") return true;
  throw InputError(
      "--input_type {} is not supported, as the export takes decoded pixels alone. Use "
      "image_tensor or float_image_tensor.",
      type);
}

// The pipeline.config that goes with the export, if the model has one.
std::optional<std::string> pipeline_for(const ExportArguments& arguments,
                                        const std::optional<tfod::Project>& project) {
  if (project) return project->text();
  const std::optional<fs::path> file = tfod::find_as_run(arguments.run);
  return file ? std::optional(read_file(*file)) : std::nullopt;
}

// Only --int8 cannot do without the run's own, which may have moved since.
std::optional<TrainingData> read_data(const ExportArguments& arguments, const ModelInfo& info) {
  try {
    const auto options = data_of(arguments.run, arguments.options, arguments.data);
    if (!options) throw InputError("{} names no data set. Add --data DATA.", arguments.run);
    Source source(*options);
    require_task(source.task(), options->path, info.task());
    TrainingData data =
        read_training_data(info.options.has_masks() ? source.with_outlines() : source, *options);
    warn_of_known_images(data.val, info.holdout, arguments.run);
    return data;
  } catch (const InputError& error) {
    if (arguments.int8 || arguments.data) throw;
    note("Accuracy is not measured: {}", error.what());
    return std::nullopt;
  }
}

std::vector<std::string> calibration_images(const Images& images) {
  constexpr size_t kMostImages = 200;
  std::vector<std::string> files(std::min(images.size(), kMostImages));
  for (size_t i = 0; i < files.size(); ++i)
    files[i] = images[Random(0).shuffled(i, images.size())].file;
  return files;
}

// For a run that compressed another of the same classes as it fine-tuned it, that other.
std::optional<NamedExport> export_start(const fs::path& run, const ModelInfo& info,
                                        const ExportOptions& plain, int threads) try {
  const Settings settings = read_settings(run / kConfigFileName);
  CompressOptions compress;
  apply_group(settings, "compress", compress);
  const Setting* source = find_setting(settings, "model.weights");
  if (source == nullptr || !compresses(compress)) return std::nullopt;
  const TrainedModel start = load_model(source->value);
  if (is_compressed(start) || names_of(start.info.classes) != names_of(info.classes))
    return std::nullopt;
  return NamedExport{source->value + " in fp32", export_onnx(start, plain, threads)};
} catch (const std::runtime_error&) {
  return std::nullopt;  // Nobody asked for it, so it must not stop the export.
}

std::vector<NamedExport> float_exports(const ExportArguments& arguments, const TrainedModel& model,
                                       int threads) {
  const ExportOptions plain{.raw = arguments.raw, .takes_floats = takes_floats(arguments)};
  std::vector<NamedExport> exports;
  if (arguments.beside) {
    const TrainedModel other = load_model(*arguments.beside);
    if (other.info.task() != model.info.task())
      throw InputError("--beside is for {}, and the model for {}. Give another run.",
                       name_of(other.info.task()), name_of(model.info.task()));
    exports.push_back({*arguments.beside + " in fp32", export_onnx(other, plain, threads)});
  } else if (auto start = export_start(arguments.run, model.info, plain, threads)) {
    exports.push_back(std::move(*start));
  } else if (is_compressed(model)) {
    note("--beside RUN would show a run that was not pruned or clustered, too.");
  }
  if (arguments.int8 || arguments.fp16)
    exports.push_back({arguments.run + " in fp32", export_onnx(model, plain, threads)});
  return exports;
}

}  // namespace

ExitStatus export_model(const ExportArguments& arguments) {
  ExportOptions options{arguments.raw, arguments.fp16, takes_floats(arguments)};
  if (!arguments.folder && arguments.out.empty())
    throw InputError("--out is required. Give it the ONNX file to write.");
  const fs::path out =
      arguments.folder ? fs::path(*arguments.folder) / "model.onnx" : fs::path(arguments.out);
  if (!is_onnx(out)) throw InputError("--out is {}. Give a file name that ends in .onnx.", out);
  if (is_onnx(arguments.run)) {
    throw InputError("{} is already an export. Give the run that it was made from.", arguments.run);
  }
  refuse_existing(out, arguments.overwrite);
  const Runtime runtime = start_cpu_runtime(arguments.options.flags);
  const std::optional<tfod::Project> project = project_for(arguments.run, arguments.options);
  const TrainedModel model = load_any_model(arguments.run, project);
  const std::optional<std::string> pipeline = pipeline_for(arguments, project);
  const fs::path beside = fs::path(out).replace_extension(tfod::kPipelineFileName);
  if (pipeline && !arguments.folder) refuse_existing(beside, arguments.overwrite);
  const bool compares = arguments.int8 || arguments.fp16 || arguments.data || arguments.beside ||
                        is_compressed(model);
  const std::optional<TrainingData> data =
      compares ? read_data(arguments, model.info) : std::nullopt;
  if (arguments.int8 && data) options.int8_images = calibration_images(data->train);
  const std::string bytes = export_onnx(model, options, runtime.threads);
  std::vector<NamedExport> exports;
  if (compares) exports = float_exports(arguments, model, runtime.threads);
  create_folder(fs::absolute(out).parent_path());
  write_atomically(out, bytes);
  if (pipeline && arguments.folder) tfod::save_as_run(*pipeline, *arguments.folder);
  if (pipeline && !arguments.folder) write_atomically(beside, *pipeline);
  note("Wrote {} ({:.1f} MB). {}", out, static_cast<double>(bytes.size()) / 1e6,
       arguments.int8
           ? formatted("It was calibrated on {}.", count_of(options.int8_images.size(), "image"))
           : "In ONNX Runtime it gives the model's own answers.");
  if (compares) {
    exports.push_back({out, bytes});
    std::cout << compare_exports(exports, data, runtime.threads);
  }
  return kSuccess;
}

}  // namespace boxwright::cli
