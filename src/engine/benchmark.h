#pragma once

#include "engine/options.h"

namespace boxwright {

struct BenchmarkResult {
  double images_per_second = 0;  // At the median step.
  double peak_rss_mb = 0;
};

// Times whole training steps from random weights, on one generated batch.
BenchmarkResult run_benchmark(RunOptions options, int classes, const Runtime& runtime);

}  // namespace boxwright
