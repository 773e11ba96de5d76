#pragma once

#include "engine/predictor.h"

namespace boxwright {

struct ExportOptions {
  bool raw = false;           // The network alone, with fixed shapes.
  bool fp16 = false;          // Weights at half their size.
  bool takes_floats = false;  // The input has the same levels as float32.
};

// The bytes of an ONNX file. Throws unless it gives the model's own answers in ONNX Runtime.
std::string export_onnx(const TrainedModel& model, const ExportOptions& options, int threads);

// Runs a file that export_onnx made. `threads` work on each call.
std::unique_ptr<Predictor> open_onnx(const fs::path& file, int threads);

}  // namespace boxwright
