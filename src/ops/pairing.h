#pragma once

#include <ATen/ATen.h>

namespace boxwright::ops {

// The Hungarian method. From costs [B, M, Q] to [B, M]: a column of its own for each of an image's
// first counts[b] rows, at the least total cost. Other rows, and any beyond Q, get -1. It runs on
// the host, wherever the tensors are.
at::Tensor cheapest_pairs(const at::Tensor& costs, const at::Tensor& counts);

}  // namespace boxwright::ops
