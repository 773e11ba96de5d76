#pragma once

#include <ATen/ATen.h>

#include <map>
#include <string>

#include "core/files.h"

namespace boxwright {

struct TensorFile {
  std::map<std::string, at::Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

TensorFile read_safetensors(const fs::path& file);
void write_safetensors(const fs::path& file, const TensorFile& contents);

// Adds a checksum of everything else to the metadata. Reading then verifies it.
constexpr const char* kChecksumKey = "boxwright_checksum";
void add_checksum(TensorFile& contents);

}  // namespace boxwright
