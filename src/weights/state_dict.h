#pragma once

#include "weights/safetensors.h"

namespace boxwright {

// From a file's first 16 bytes.
bool is_state_dict(std::string_view start);

// What torch.save wrote, as a zip or in the form before PyTorch 1.6. Nothing in it is run. The
// state dict may lie under a usual key of a training checkpoint, such as `state_dict` or `model`.
TensorFile read_state_dict(const fs::path& file);

}  // namespace boxwright
