#pragma once

// Winograd's transforms along one dimension: outputs = kOutput * (kFilter * taps) .* (kInput *
// inputs).

#include <array>

#include "ops/cpu/simd/kernels.h"

namespace boxwright::ops::simd {

template <size_t kRows, size_t kColumns>
using Coefficients = std::array<std::array<float, kColumns>, kRows>;

template <size_t kRows, size_t kColumns>
constexpr Coefficients<kColumns, kRows> adjoint(const Coefficients<kRows, kColumns>& matrix) {
  Coefficients<kColumns, kRows> result{};
  for (size_t i = 0; i < kRows * kColumns; ++i)
    result[i % kColumns][i / kColumns] = matrix[i / kColumns][i % kColumns];
  return result;
}

struct SmallTile {
  static constexpr Index kSide = 2;
  static constexpr Coefficients<4, 4> kInput{
      {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}}};
  static constexpr Coefficients<4, 3> kFilter{
      {{1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}}};
  static constexpr Coefficients<2, 4> kOutput{{{1, 1, 1, 0}, {0, 1, -1, -1}}};
};

// It interpolates at 0, infinity, and plus and minus kA and kB. These lose fewer digits than the
// usual 1 and 2, but still too many for bf16.
struct LargeTile {
  static constexpr Index kSide = 4;
  static constexpr float kA = 0.625F, kB = 1.5F;
  static constexpr float kAA = kA * kA, kBB = kB * kB;
  static constexpr float kOfA = 1 / (2 * kAA * (kAA - kBB)), kOfB = 1 / (2 * kBB * (kBB - kAA));
  // clang-format off
  static constexpr Coefficients<6, 6> kInput{{
      {kAA * kBB, 0,         -kAA - kBB, 0,          1, 0},
      {0,         -kA * kBB, -kBB,       kA,         1, 0},
      {0,         kA * kBB,  -kBB,       -kA,        1, 0},
      {0,         -kB * kAA, -kAA,       kB,         1, 0},
      {0,         kB * kAA,  -kAA,       -kB,        1, 0},
      {0,         kAA * kBB, 0,          -kAA - kBB, 0, 1}}};
  static constexpr Coefficients<6, 3> kFilter{{
      {1 / (kAA * kBB), 0,          0},
      {kOfA,            kOfA * kA,  kOfA * kAA},
      {kOfA,            -kOfA * kA, kOfA * kAA},
      {kOfB,            kOfB * kB,  kOfB * kBB},
      {kOfB,            -kOfB * kB, kOfB * kBB},
      {0,               0,          1}}};
  static constexpr Coefficients<4, 6> kOutput{{
      {1, 1,        1,         1,        1,         0},
      {0, kA,       -kA,       kB,       -kB,       0},
      {0, kAA,      kAA,       kBB,      kBB,       0},
      {0, kA * kAA, -kA * kAA, kB * kBB, -kB * kBB, 1}}};
  // clang-format on
};

template <class Tile>
constexpr Index kPoints = (Tile::kSide + 2) * (Tile::kSide + 2);

template <class Tile>
Index tile_count(const FeatureMap& map) {
  return map.batch * divide_up(map.height, Tile::kSide) * divide_up(map.width, Tile::kSide);
}

inline bool suits_large_tiles(const FeatureMap& map) {
  // Transforming the weights costs each task about as much as this many tiles do.
  const Index of_weights = 40 * task_count(map.pixels());
  return map.element == Element::f32 &&
         kPoints<LargeTile> * (tile_count<LargeTile>(map) + of_weights) <
             kPoints<SmallTile> * (tile_count<SmallTile>(map) + of_weights);
}

}  // namespace boxwright::ops::simd
