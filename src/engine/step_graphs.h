#pragma once

#include <map>

#include "device/gpu.h"
#include "engine/batch_tensors.h"

namespace boxwright {

// Runs steps as CUDA graphs, so that the host launches each with one call. Their images must be of
// one shape. Targets are padded to powers of two, and each such shape gets a graph.
class StepGraphs {
 public:
  using Step = std::function<at::Tensor(std::span<const Batch>)>;

  using Setting = std::pair<double, int64_t>;

  explicit StepGraphs(gpu::Recorder record) : record_(std::move(record)) {}

  // A graph keeps every number that the step takes from the host, so `setting` must change when one
  // does. The result is good until the next call.
  at::Tensor run(std::span<const Batch> parts, Setting setting, const Step& step);

 private:
  struct Graph {
    std::vector<Batch> parts;
    at::Tensor result;
    gpu::Replay replay;
  };

  gpu::Recorder record_;
  bool is_warm_ = false;
  std::map<std::pair<Capacity, Setting>, Graph> graphs_;
};

}  // namespace boxwright
