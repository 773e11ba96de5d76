#include "engine/step_graphs.h"

#include <bit>

#include "comm/values.h"

namespace boxwright {
namespace {

// Over all ranks too, since NCCL needs them to record and to replay together.
Capacity capacity_for(std::span<const Batch> parts) {
  constexpr int64_t kLeastObjects = 16;
  std::vector<Capacity> own;
  for (const Batch& part : parts) own.push_back(capacity_of(part));
  Capacity most{kLeastObjects};
  for (const Capacity& one : comm::joined(std::move(own))) {
    for (size_t i = 0; i < most.size(); ++i)
      most[i] = std::max(most[i], static_cast<int64_t>(std::bit_ceil<uint64_t>(one[i])));
  }
  return most;
}

}  // namespace

at::Tensor StepGraphs::run(std::span<const Batch> parts, Setting setting, const Step& step) {
  constexpr size_t kMostGraphs = 32;
  // cuDNN's choices, NCCL's connections and the constants cannot be made while recording.
  if (!std::exchange(is_warm_, true)) return step(parts);

  const std::pair key(capacity_for(parts), setting);
  if (!graphs_.contains(key)) {
    Graph graph;
    for (const Batch& part : parts) {
      for (at::Tensor* tensor : tensors_of(graph.parts.emplace_back(padded(part, key.first))))
        *tensor = tensor->clone();
    }
    graph.replay = record_([&] { graph.result = step(graph.parts); });
    if (graphs_.size() == kMostGraphs) graphs_.clear();
    graphs_[key] = std::move(graph);
  }
  Graph& graph = graphs_[key];
  for (size_t i = 0; i < parts.size(); ++i) {
    Batch given = padded(parts[i], key.first);
    const std::vector<at::Tensor*> from = tensors_of(given);
    for (size_t j = 0; at::Tensor* to : tensors_of(graph.parts[i])) to->copy_(*from[j++]);
  }
  graph.replay();
  return graph.result;
}

}  // namespace boxwright
