#pragma once

#include "core/stopwatch.h"
#include "engine/options.h"

namespace boxwright {

struct BenchmarkResult {
  double images_per_second = 0;  // At the median step.
  double peak_rss_mb = 0;
  int steps = 0;
  Laps laps;
};

// Times whole training steps from random weights, on one generated batch.
BenchmarkResult run_benchmark(RunOptions options, int classes, const Runtime& runtime);

// Times the decoding and augmentation of the training images, without a network.
BenchmarkResult time_loader(RunOptions options, const Images& images, const Runtime& runtime);

}  // namespace boxwright
