#pragma once

// ONNX's QDQ form of an 8-bit network. The operators stay those of floats, between QuantizeLinear
// and DequantizeLinear, and a runtime puts its integer kernels in their place.

#include "export/graph.h"

namespace boxwright::exporting {

struct Range {
  double low = 0;
  double high = 0;
  at::Tensor means;  // [channels], for what a convolution reads.
};

using Ranges = std::map<Value, Range>;

// The inputs of the layers with weights, and the maps between them. A network's answers, and all
// that decodes them, keep their digits. The graph must have been pruned.
Values values_to_round(const Graph& graph);

// Those values become uint8, and all weights int8, with a step for each output.
void round_to_int8(Graph& graph, const Ranges& ranges);

}  // namespace boxwright::exporting
