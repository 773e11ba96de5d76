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

}  // namespace boxwright
