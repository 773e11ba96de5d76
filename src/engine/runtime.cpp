#include "engine/runtime.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/AutogradState.h>

#include "core/error.h"
#include "core/log.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/image_file.h"
#include "ops/dispatch.h"

namespace boxwright {
namespace {

using Precision = RuntimeOptions::Precision;

// In the order of the enumerators.
constexpr std::array kPrecisionNames{"auto", "fp32", "bf16", "fp16", "tf32", "fp64"};
constexpr std::array kPrecisionTypes{at::kFloat, at::kFloat, at::kBFloat16,
                                     at::kHalf,  at::kFloat, at::kDouble};

// Call it before any other thread runs.
void set_default_variable(const char* name, const char* value) {
  ::setenv(name, value, /*overwrite=*/0);  // NOLINT(concurrency-mt-unsafe)
}

void start_cpu(RuntimeOptions& options) {
  if (options.precision == Precision::tf32)
    throw InputError("tf32 is a precision of GPUs. On the CPU, use --precision fp32.");
  if (options.precision == Precision::automatic)
    options.precision = ops::has_fast_bf16() ? Precision::bf16 : Precision::fp32;
  if (options.precision == Precision::fp16)
    note("On a CPU, fp16 has no tuned kernels, and is slow.");
  if (!options.graphs || options.untried_kernels)
    note("runtime.graphs and runtime.untried_kernels are for GPUs, and this runs on the CPU.");
}

void start_gpu(RuntimeOptions& options, Runtime& runtime) {
  if (options.deterministic) set_default_variable("CUBLAS_WORKSPACE_CONFIG", ":4096:8");
  if (gpu::count() == 0) throw InputError("{} Or use --device cpu.", gpu::why_none());
  // A scheduler may show each rank only its own.
  runtime.device = {c10::kCUDA,
                    static_cast<c10::DeviceIndex>(comm::place().local_rank % gpu::count())};
  const gpu::Facts facts = gpu::select(runtime.device);
  if (comm::any(std::ranges::count(comm::gather(facts.id), facts.id) > 1))
    throw InputError("Some ranks would share a GPU. Start one rank for each GPU.");
  runtime.device_name = facts.name;
  if (options.precision == Precision::automatic)
    options.precision = facts.has_bf16 ? Precision::bf16 : Precision::fp16;
  if (options.precision == Precision::bf16 && !facts.has_bf16)
    throw InputError("{} has no bf16. Use --precision fp16.", facts.name);

  at::Context& context = at::globalContext();
  // Beside narrow maps, the last layers stay in fp32 and can spare the digits.
  context.setAllowTF32CuBLAS(options.precision != Precision::fp32);
  context.setAllowTF32CuDNN(options.precision != Precision::fp32);
  context.setDeterministicAlgorithms(options.deterministic, /*warn_only=*/false);
  context.setDeterministicCuDNN(options.deterministic);
  context.setDeterministicFillUninitializedMemory(false);
  ops::trust_cuda_kernels(options.untried_kernels);
  // A graph pads its targets, and a sum over more zeros may round otherwise.
  if (options.graphs && !options.deterministic) runtime.record = gpu::make_graph_recorder();
  // The backward pass calls collectives, which belong on this thread.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
}

void start_threads(RuntimeOptions& options, Runtime& runtime) {
  const int most_loader_threads = runtime.device.is_cpu() ? 8 : 32;
  runtime.threads =
      options.threads.value_or(std::max(available_cores() / comm::place().core_sharers, 1));
  runtime.loader_threads =
      options.loader_threads.value_or(std::min(runtime.threads, most_loader_threads));
  options.threads = runtime.threads;
  options.loader_threads = runtime.loader_threads;

  // Arithmetic on denormals can be a hundred times slower. Threads made later inherit this.
  at::globalContext().setFlushDenormal(true);
  // Beside a GPU, tensors on the host are tiny, and the loader needs the cores.
  at::set_num_threads(runtime.device.is_cpu() ? runtime.threads : 1);
  start_image_threads(runtime.threads);
}

}  // namespace

void RuntimeOptions::describe(Schema& schema) {
  schema.choice("device", device, {"auto", "cpu", "cuda"}, "Where the network runs")
      .execution_only();
  schema
      .choice("precision", precision, {kPrecisionNames.begin(), kPrecisionNames.end()},
              "Precision of the network's maps")
      .execution_only();
  schema.field("threads", threads, "Threads that compute, in each rank")
      .between(1, 1024)
      .execution_only();
  schema.field("loader_threads", loader_threads, "Threads that decode and augment images")
      .between(1, 256)
      .execution_only();
  schema
      .field("deterministic", deterministic,
             "Makes a GPU repeat bit for bit, as the CPU always does")
      .execution_only();
  schema.field("graphs", graphs, "Whether a GPU runs steps of one shape as CUDA graphs")
      .execution_only();
  schema
      .field("untried_kernels", untried_kernels,
             "Use CUDA kernels that have not yet passed their tests on a GPU")
      .execution_only();
  schema.field("timeout", timeout, "Seconds that a rank waits for another before it ends the job")
      .at_least(1)
      .execution_only();
}

std::string Runtime::description() const {
  const std::string own =
      formatted("on {} in {} with {}", device_name, precision_name, count_of(threads, "thread"));
  return comm::is_alone() ? own : formatted("{}, in each of {} ranks", own, comm::place().ranks);
}

Runtime start_runtime(RuntimeOptions& options) {
  using Device = RuntimeOptions::Device;
  set_default_variable("THP_MEM_ALLOC_ENABLE", "1");  // Huge pages for large tensors.
  comm::set_timeout(options.timeout);
  if (options.device == Device::automatic)
    options.device = gpu::count() > 0 ? Device::cuda : Device::cpu;
  if (comm::any(options.device == Device::cpu) && options.device != Device::cpu)
    throw InputError("Only some of the ranks have a GPU. Give each one, or use --device cpu.");
  Runtime runtime;
  if (options.device == Device::cuda) {
    start_gpu(options, runtime);
  } else {
    start_cpu(options);
  }
  runtime.precision = kPrecisionTypes.at(static_cast<size_t>(options.precision));
  runtime.precision_name = kPrecisionNames.at(static_cast<size_t>(options.precision));
  start_threads(options, runtime);
  return runtime;
}

Runtime start_runtime(const Settings& settings) {
  RuntimeOptions options;
  apply_group(settings, "runtime", options);
  return start_runtime(options);
}

Runtime start_cpu_runtime(Settings settings) {
  settings.push_back({"runtime.device", "cpu"});
  return start_runtime(settings);
}

}  // namespace boxwright
