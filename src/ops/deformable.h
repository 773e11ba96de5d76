#pragma once

#include <ATen/ATen.h>

namespace boxwright::ops {

// Zhu et al., "Deformable DETR": for each head, a query takes a weighted sum of bilinear samples of
// that head's channels, from several maps. Beyond a map's edge lie zeros.
struct Lookups {
  at::Tensor places;   // [B, Q, heads, P, 2]: x and y, from 0 to 1 across a map.
  at::Tensor weights;  // [B, Q, heads, P]
};

// `values` [B, N, C] are the pixels of one map after another. `layout` has three numbers for each
// map: its height, its width, and how many of the P samples it gives. Returns [B, Q, C].
at::Tensor deformable_attention(const at::Tensor& values, at::IntArrayRef layout,
                                const Lookups& lookups);

namespace reference {
at::Tensor deformable_attention(const at::Tensor& values, at::IntArrayRef layout,
                                const Lookups& lookups);
}
namespace cpu {
at::Tensor deformable_attention(const at::Tensor& values, at::IntArrayRef layout,
                                const Lookups& lookups);
}

}  // namespace boxwright::ops
