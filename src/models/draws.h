#pragma once

// A model's random numbers. They are made on the device, from each image's seed alone.

#include <ATen/ATen.h>

namespace boxwright {

constexpr int64_t kRandomKeys = int64_t{1} << 32U;

// [B, count], under kRandomKeys. Each step can be undone, so no two of an image's keys are equal.
inline at::Tensor random_keys(const at::Tensor& seeds, int64_t count) {
  constexpr int64_t kOddMultiplier = 0x45d9f3b;
  at::Tensor keys = at::arange(count, seeds.options()).bitwise_xor(seeds.unsqueeze(1));
  for (int round = 0; round < 3; ++round)
    keys.bitwise_xor_(keys.bitwise_right_shift(16))
        .mul_(kOddMultiplier)
        .bitwise_and_(kRandomKeys - 1);
  return keys;
}

}  // namespace boxwright
