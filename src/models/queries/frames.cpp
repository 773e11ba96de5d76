#include "models/queries/frames.h"

#include <cmath>

#include "device/constants.h"

namespace boxwright {
namespace {

// [B, Q, 4]: how far each edge goes for a move of 1.
at::Tensor reach_of(const at::Tensor& frames) {
  const at::Tensor sides = frames.slice(2, 2, 4);
  return at::cat({sides * -1, sides}, 2);
}

}  // namespace

at::Tensor edge_moves(const at::TensorOptions& options) {
  constexpr int64_t kMiddle = kMoves / 2;
  std::vector<double> moves(kMoves);
  for (int64_t i = 1; i <= kMiddle; ++i) {
    // They grow to half a side, and the last is a whole one.
    moves[kMiddle + i] =
        i < kMiddle ? (std::pow(3, static_cast<double>(i) / (kMiddle - 1)) - 1) / 4 : 1;
    moves[kMiddle - i] = -moves[kMiddle + i];
  }
  return constant(at::tensor(moves), options);
}

at::Tensor refined(const at::Tensor& frames, const at::Tensor& spreads) {
  const at::Tensor moves = (spreads.softmax(3) * edge_moves(spreads.options())).sum(3);
  return frames_of(boxes_of(frames) + moves * reach_of(frames));
}

at::Tensor moves_to(const at::Tensor& boxes, const at::Tensor& frames) {
  return (boxes - boxes_of(frames)) / reach_of(frames.clamp_min(1e-16));
}

}  // namespace boxwright
