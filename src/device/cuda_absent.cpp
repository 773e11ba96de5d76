#include "core/error.h"
#include "device/gpu.h"

namespace boxwright::gpu {

int count() { return 0; }

std::string why_none() {
  return "This build has no CUDA support; `make DEVICE=cuda` makes one that has.";
}

Facts select(c10::Device /*device*/) { throw Failure("{}", why_none()); }

void* current_stream(c10::Device /*device*/) { throw Failure("{}", why_none()); }

Recorder make_graph_recorder() { throw Failure("{}", why_none()); }

}  // namespace boxwright::gpu
