#pragma once

#include <c10/core/ScalarType.h>

#include "config/schema.h"

namespace boxwright {

struct RuntimeOptions {
  enum class Device : uint8_t { automatic, cpu, cuda };
  enum class Precision : uint8_t { automatic, fp32, bf16, fp16 };

  Device device = Device::automatic;
  Precision precision = Precision::automatic;
  std::optional<int> threads;
  std::optional<int> loader_threads;

  void describe(Schema& schema);
};

struct Runtime {
  c10::ScalarType precision = c10::kFloat;
  int threads = 1;
  int loader_threads = 1;

  const char* precision_name() const {
    return precision == c10::kFloat ? "fp32" : (precision == c10::kHalf ? "fp16" : "bf16");
  }
};

// Resolves the options for this machine, and sets up the process's threads to match.
Runtime start_runtime(RuntimeOptions& options);
Runtime start_runtime(const Settings& settings);

}  // namespace boxwright
