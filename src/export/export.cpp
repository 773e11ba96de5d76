#include "export/export.h"

#include "export/onnx_file.h"
#include "export/self_check.h"

namespace boxwright {

std::string export_onnx(const TrainedModel& model, const ExportOptions& options, int threads) {
  const c10::InferenceMode inference;
  exporting::ModelGraph made(model, options);
  exporting::check_against_model(made, model, options, threads);
  if (!options.int8_images.empty()) made.quantize(options.int8_images, model.info.canvas, threads);
  return exporting::serialize(made.graph(/*with_probes=*/false), made.metadata);
}

}  // namespace boxwright
