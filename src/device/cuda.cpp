#include <ATen/Context.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

#include "device/gpu.h"

namespace boxwright::gpu {
namespace {

class GraphRecorder {
 public:
  Replay operator()(const std::function<void()>& work) {
    // A graph has memory of its own, and cannot draw on what earlier steps left in the cache.
    c10::cuda::device_synchronize();
    c10::cuda::CUDACachingAllocator::emptyCache();
    // Timing a convolution would wait for the GPU. Those timed earlier keep their choice.
    at::globalContext().setBenchmarkCuDNN(false);
    static const c10::cuda::CUDAStream stream = c10::cuda::getStreamFromPool();
    const c10::cuda::CUDAStreamGuard guard(stream);
    const auto graph = std::make_shared<at::cuda::CUDAGraph>();
    const auto earlier = latest_.lock();
    // The loader's threads go on copying batches meanwhile, which the global mode forbids.
    graph->capture_begin(earlier ? earlier->pool() : c10::MempoolId_t{0, 0},
                         cudaStreamCaptureModeThreadLocal);
    try {
      work();
    } catch (...) {
      abandon(*graph);
      throw;
    }
    graph->capture_end();
    latest_ = graph;
    return [graph] { graph->replay(); };
  }

 private:
  static void abandon(at::cuda::CUDAGraph& graph) {
    try {
      graph.capture_end();
    } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): the work's own error says more.
    }
  }

  std::weak_ptr<at::cuda::CUDAGraph> latest_;
};

}  // namespace

// LibTorch's own count prints a warning where the driver is too old.
int count() {
  int devices = 0;
  return cudaGetDeviceCount(&devices) == cudaSuccess ? devices : 0;
}

std::string why_none() {
  int devices = 0;
  return std::string("CUDA finds no GPU (") + cudaGetErrorString(cudaGetDeviceCount(&devices)) +
         "). Check nvidia-smi and CUDA_VISIBLE_DEVICES.";
}

Facts select(c10::Device device) {
  constexpr int kAmpere = 8;
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(device.index());
  cudaDeviceProp properties{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, device.index()));
  return {properties.name,
          {properties.uuid.bytes, sizeof properties.uuid.bytes},
          properties.major >= kAmpere};
}

void* current_stream(c10::Device device) {
  return c10::cuda::getCurrentCUDAStream(device.index()).stream();
}

Recorder make_graph_recorder() { return GraphRecorder(); }

}  // namespace boxwright::gpu
