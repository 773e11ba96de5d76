#include "cli/open_model.h"

#include "core/error.h"
#include "engine/checkpoints.h"
#include "export/export.h"

namespace boxwright::cli {

bool is_onnx(const fs::path& run) { return extension_of(run) == ".onnx" && !fs::is_directory(run); }

bool names_a_model(const fs::path& path) {
  return is_onnx(path) || extension_of(path) == ".safetensors" ||
         fs::exists(path / kModelFileName) || !list_checkpoints(path).empty();
}

std::unique_ptr<Predictor> open_model(const fs::path& run, const Settings& flags,
                                      const Runtime& runtime, int threads) {
  if (!is_onnx(run)) return make_native_predictor(load_model(run), runtime.precision);
  RuntimeOptions asked;
  apply_group(flags, "runtime", asked);
  if (asked.precision > RuntimeOptions::Precision::fp32)
    throw InputError("{} runs in fp32. Leave out --precision.", run);
  return open_onnx(run, threads);
}

}  // namespace boxwright::cli
