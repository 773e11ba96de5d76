#pragma once

// What LibTorch offers only in its CUDA build. All else reaches a GPU through plain tensors.

#include <c10/core/Device.h>

#include <functional>
#include <string>

namespace boxwright::gpu {

// How many can be used. `why_none` gives the cause and the remedy.
int count();
std::string why_none();

struct Facts {
  std::string name;
  std::string id;  // No other GPU has it.
  bool has_bf16 = false;
};

// Makes it this thread's GPU.
Facts select(c10::Device device);

// This thread's cudaStream_t on it.
void* current_stream(c10::Device device);

// A recorder notes the kernels that some work launches, and runs none. Each replay runs them all,
// on the same memory. A recorder's replays share their scratch memory, so they take turns.
using Replay = std::function<void()>;
using Recorder = std::function<Replay(const std::function<void()>& work)>;

Recorder make_graph_recorder();

}  // namespace boxwright::gpu
