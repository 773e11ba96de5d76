// Takes the place of this folder in a build without ONNX.

#include "core/error.h"
#include "export/export.h"

namespace boxwright {
namespace {

[[noreturn]] void refuse() {
  throw InputError("This build has no ONNX support. Build it with -DBOXWRIGHT_ONNX=ON.");
}

}  // namespace

std::string export_onnx(const TrainedModel& /*model*/, const ExportOptions& /*options*/,
                        int /*threads*/) {
  refuse();
}

std::unique_ptr<Predictor> open_onnx(std::string_view /*bytes*/, const std::string& /*name*/,
                                     int /*threads*/) {
  refuse();
}

}  // namespace boxwright
