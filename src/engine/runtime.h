#pragma once

#include <c10/core/ScalarType.h>

#include "comm/ranks.h"
#include "config/schema.h"
#include "device/gpu.h"

namespace boxwright {

struct RuntimeOptions {
  enum class Device : uint8_t { automatic, cpu, cuda };
  enum class Precision : uint8_t { automatic, fp32, bf16, fp16, tf32, fp64 };

  Device device = Device::automatic;
  Precision precision = Precision::automatic;
  std::optional<int> threads;
  std::optional<int> loader_threads;
  bool deterministic = false;
  bool graphs = true;
  bool untried_kernels = false;
  double timeout = comm::kUsualTimeout;

  void describe(Schema& schema);
};

struct Runtime {
  c10::ScalarType precision = c10::kFloat;
  int threads = 1;
  int loader_threads = 1;
  c10::Device device = c10::kCPU;
  gpu::Recorder record;  // Empty unless steps may run as graphs.
  std::string precision_name = "fp32";
  std::string device_name = "the CPU";

  // Such as "on the CPU in fp32 with 2 threads".
  std::string description() const;
};

// Resolves the options for this machine, and sets up the process's threads and GPU to match.
Runtime start_runtime(RuntimeOptions& options);
Runtime start_runtime(const Settings& settings);
// For work that never uses a GPU.
Runtime start_cpu_runtime(Settings settings);

}  // namespace boxwright
