#pragma once

// A frame is a box as its centre and its sides, in shares of the input's width and height.

#include "models/anchors.h"

namespace boxwright {

inline at::Tensor frames_of(const at::Tensor& boxes) {
  return at::cat({centres_of(boxes), sides_of(boxes)}, -1);
}

inline at::Tensor boxes_of(const at::Tensor& frames) {
  return box_around(frames.slice(-1, 0, 2), frames.slice(-1, 2, 4));
}

// Each edge of a frame is refined by a spread of probability over these many moves.
constexpr int64_t kMoves = 33;

// [kMoves]: outwards, as shares of the frame's side. They lie closest together around 0.
at::Tensor edge_moves(const at::TensorOptions& options);

// From frames [B, Q, 4] and the logits of their spreads [B, Q, 4, kMoves].
at::Tensor refined(const at::Tensor& frames, const at::Tensor& spreads);

// [B, Q, 4]: the moves that would make these boxes of the frames.
at::Tensor moves_to(const at::Tensor& boxes, const at::Tensor& frames);

}  // namespace boxwright
