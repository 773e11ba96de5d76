#pragma once

#include "models/parameters.h"

// From Jordan et al., "Muon: An optimizer for hidden layers in neural networks".
namespace boxwright {

// Whether it mixes many channels into many others. Depthwise filters and last layers do not.
bool is_hidden_matrix(const Parameter& parameter);

// Its rows, in the order of its memory, as a view.
at::Tensor as_matrix(const at::Tensor& weight);

// Brings the singular values of each of [B, M, N] near 1, working in this precision.
at::Tensor orthogonalised(const at::Tensor& matrices, at::ScalarType precision);

}  // namespace boxwright
