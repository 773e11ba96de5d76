#include "export/export.h"

#include "cli/commands.h"
#include "cli/open_model.h"
#include "cli/outputs.h"
#include "core/error.h"
#include "core/log.h"

namespace boxwright::cli {
namespace {

bool takes_floats(const ExportArguments& arguments) {
  const std::string& type = arguments.input_type;
  if (type == "image_tensor") return false;
  if (type == "float_image_tensor") return true;
  throw InputError(
      "--input_type {} is not supported, as the export takes decoded pixels alone. Use "
      "image_tensor "
      "or float_image_tensor.",
      type);
}

// The pipeline.config that goes with the export, if the model has one.
std::optional<std::string> pipeline_for(const ExportArguments& arguments,
                                        const std::optional<tfod::Project>& project) {
  if (project) return project->text();
  const std::optional<fs::path> file = tfod::find_as_run(arguments.run);
  return file ? std::optional(read_file(*file)) : std::nullopt;
}

}  // namespace

ExitStatus export_model(const ExportArguments& arguments) {
  const ExportOptions options{arguments.raw, arguments.fp16, takes_floats(arguments)};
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
  const std::string bytes = export_onnx(model, options, runtime.threads);
  create_folder(fs::absolute(out).parent_path());
  write_atomically(out, bytes);
  if (pipeline && arguments.folder) tfod::save_as_run(*pipeline, *arguments.folder);
  if (pipeline && !arguments.folder) write_atomically(beside, *pipeline);
  note("Wrote {} ({:.1f} MB). In ONNX Runtime it gives the model's own answers.", out,
       static_cast<double>(bytes.size()) / 1e6);
  return kSuccess;
}

}  // namespace boxwright::cli
