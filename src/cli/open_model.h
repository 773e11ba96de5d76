#pragma once

#include "engine/predictor.h"
#include "engine/runtime.h"

namespace boxwright::cli {

bool is_onnx(const fs::path& run);
bool names_a_model(const fs::path& path);

// Takes a run folder, a model file or an export. `flags` are the user's, and `threads` work on
// each call.
std::unique_ptr<Predictor> open_model(const fs::path& run, const Settings& flags,
                                      const Runtime& runtime, int threads);

}  // namespace boxwright::cli
