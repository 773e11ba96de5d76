#include "engine/runtime.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>

#include <opencv2/core/utility.hpp>
#include <opencv2/core/utils/logger.hpp>

#include "core/error.h"
#include "core/log.h"
#include "core/parallel.h"
#include "ops/dispatch.h"

namespace boxwright {

void RuntimeOptions::describe(Schema& schema) {
  schema.choice("device", device, {"auto", "cpu", "cuda"}, "Where the network runs")
      .execution_only();
  schema
      .choice("precision", precision, {"auto", "fp32", "bf16", "fp16"},
              "Precision of the network's maps")
      .execution_only();
  schema.field("threads", threads, "Threads that compute").between(1, 1024).execution_only();
  schema.field("loader_threads", loader_threads, "Threads that decode and augment images")
      .between(1, 256)
      .execution_only();
}

Runtime start_runtime(RuntimeOptions& options) {
  using Precision = RuntimeOptions::Precision;
  constexpr int kMostLoaderThreads = 8;
  if (options.device == RuntimeOptions::Device::cuda) {
    throw InputError("This build has no CUDA support. Use --device cpu.");
  }
  options.device = RuntimeOptions::Device::cpu;
  if (options.precision == Precision::automatic) {
    options.precision = ops::has_fast_bf16() ? Precision::bf16 : Precision::fp32;
  }
  const int threads = options.threads.value_or(available_cores());
  if (options.precision == Precision::fp16)
    note("On a CPU, fp16 has no tuned kernels, and is slow.");
  const auto narrow = options.precision == Precision::fp16 ? at::kHalf : at::kBFloat16;
  const Runtime runtime{options.precision == Precision::fp32 ? at::kFloat : narrow, threads,
                        options.loader_threads.value_or(std::min(threads, kMostLoaderThreads))};
  options.threads = runtime.threads;
  options.loader_threads = runtime.loader_threads;

  // Huge pages for large tensors. No other thread runs yet.
  ::setenv("THP_MEM_ALLOC_ENABLE", "1", /*overwrite=*/0);  // NOLINT(concurrency-mt-unsafe)
  // Arithmetic on denormals can be a hundred times slower. Threads made later inherit this.
  at::globalContext().setFlushDenormal(true);
  at::set_num_threads(threads);
  set_thread_limit(threads);
  cv::setNumThreads(0);  // Each image already has a thread of its own.
  cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
  return runtime;
}

Runtime start_runtime(const Settings& settings) {
  RuntimeOptions options;
  apply_group(settings, "runtime", options);
  return start_runtime(options);
}

}  // namespace boxwright
