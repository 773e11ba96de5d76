#pragma once

#include <algorithm>
#include <cstdint>

namespace boxwright::ops {

// Either way a side becomes its length over the stride, rounded up. Where that takes an odd number
// of pixels, TensorFlow's `same` has the greater part at the bottom and the right.
enum class Padding : uint8_t { symmetric, same };

inline int64_t strided_length(int64_t length, int64_t stride) {
  return (length + stride - 1) / stride;
}

inline int64_t padding_before(Padding padding, int64_t length, int64_t size, int64_t stride) {
  if (padding == Padding::symmetric) return size / 2;
  return std::max<int64_t>((strided_length(length, stride) - 1) * stride + size - length, 0) / 2;
}

}  // namespace boxwright::ops
