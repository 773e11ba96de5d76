#pragma once

#include "engine/predictor.h"

namespace boxwright {

struct ExportOptions {
  bool raw = false;                      // The network alone, with fixed shapes.
  bool fp16 = false;                     // Weights at half their size.
  bool takes_floats = false;             // The input has the same levels as float32.
  std::vector<std::string> int8_images;  // If any, they set the ranges of an 8-bit network.
};

// The bytes of an ONNX file. Throws unless it gives the model's own answers in ONNX Runtime, as it
// is before any rounding to 8 bits.
std::string export_onnx(const TrainedModel& model, const ExportOptions& options, int threads);

// Runs what export_onnx made. `name` stands for it in messages, and `threads` work on each call.
std::unique_ptr<Predictor> open_onnx(std::string_view bytes, const std::string& name, int threads);

}  // namespace boxwright
