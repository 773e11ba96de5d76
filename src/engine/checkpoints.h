#pragma once

#include "config/schema.h"
#include "weights/safetensors.h"

namespace boxwright {

constexpr const char* kCheckpointFolderName = "checkpoints";
constexpr const char* kCheckpointPattern = "step-*.safetensors";

struct CheckpointOptions {
  int every_steps = 0;
  double every_seconds = 120;
  int keep = 3;

  void describe(Schema& schema);
};

// A run's checkpoints, by step.
std::map<int64_t, fs::path> list_checkpoints(const fs::path& run);

// Older ones go only when the new one is safe on the disk.
void write_checkpoint(const fs::path& run, int64_t step, TensorFile contents, int keep);

// Throws an InputError if it is damaged.
TensorFile read_checkpoint(const fs::path& file);

}  // namespace boxwright
