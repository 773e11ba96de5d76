#include "export/export.h"

#include "cli/commands.h"
#include "cli/open_model.h"
#include "cli/outputs.h"
#include "core/error.h"
#include "core/log.h"

namespace boxwright::cli {

ExitStatus export_model(const ExportArguments& arguments) {
  const fs::path out = arguments.out;
  if (!is_onnx(out)) throw InputError("--out is {}. Give a file name that ends in .onnx.", out);
  if (is_onnx(arguments.run)) {
    throw InputError("{} is already an export. Give the run that it was made from.", arguments.run);
  }
  refuse_existing(out, arguments.overwrite);
  const Runtime runtime = start_runtime(arguments.options.flags);
  const TrainedModel model = load_model(arguments.run);
  const std::string bytes = export_onnx(model, {arguments.raw, arguments.fp16}, runtime.threads);
  create_folder(fs::absolute(out).parent_path());
  write_atomically(out, bytes);
  note("Wrote {} ({:.1f} MB). In ONNX Runtime it gives the model's own answers.", out,
       static_cast<double>(bytes.size()) / 1e6);
  return kSuccess;
}

}  // namespace boxwright::cli
