#pragma once

#include "engine/model_file.h"
#include "export/recorder.h"

namespace boxwright::exporting {

// A model's `forward` and `decode`, as they ran on some canvases.
struct Trace {
  Trace(const Model& model, const at::Tensor& images);

  std::vector<Call> calls;
  Decoded decoded;
  NamedTensors raw;  // What a raw export gives: the inputs of NMS, or a classifier's result.
  std::optional<ops::Suppression> suppression;
};

}  // namespace boxwright::exporting
