#pragma once

// Operations on all of a batch's tensors.

#include "models/model.h"

namespace boxwright {

// Those that are defined.
std::vector<at::Tensor*> tensors_of(Batch& batch);

// Returns when it is there. The copy has a stream of its own, so that the GPU works on meanwhile.
Batch uploaded(Batch batch, at::Device device);

// The lengths in a batch's targets that vary with what its images show.
using Capacity = std::array<int64_t, 4>;
Capacity capacity_of(const Batch& batch);
// With more rows of padding, which change no loss.
Batch padded(Batch batch, const Capacity& capacity);

Batch first_images(Batch batch, int64_t count);

}  // namespace boxwright
