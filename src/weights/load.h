#pragma once

#include "models/presets.h"
#include "weights/safetensors.h"

namespace boxwright {

// A safetensors file or a PyTorch state dict, told apart by content.
TensorFile read_weights(const fs::path& file);

// Fills each parameter whose name has the prefix, from the tensor named by the rest of its name.
// Returns what is wrong with those that the file cannot fill.
std::vector<std::string> copy_tensors(const TensorFile& from, const Parameters& to,
                                      std::string_view prefix = "");

bool is_pretrained(const ModelOptions& options);

// Loads the backbone from `options.weights`, unless that is "none".
void load_starting_weights(const ModelOptions& options, const Parameters& parameters);

}  // namespace boxwright
