#pragma once

#include "models/model.h"
#include "models/transformer.h"

namespace boxwright {

struct Queries {
  at::Tensor tokens;  // [B, Q, C], in the precision that the decoder is to work in.
  at::Tensor levels;  // [B, Q, 4]: the logits of their frames.
};

// What a stage says of each query.
struct Answer {
  at::Tensor logits;   // [B, Q, classes]
  at::Tensor frames;   // [B, Q, 4]
  at::Tensor spreads;  // [B, Q, 4, kMoves], if it refines frames.
};

// The maps' pixels, as ops::deformable_attention takes them.
struct Memory {
  at::Tensor tokens;
  std::vector<int64_t> layout;
};

// D-FINE's decoder. Its first layer gives each query a frame, and every layer adds to the spreads
// that refine that frame's edges.
class QueryDecoder {
 public:
  // `points` has the samples that a head takes from each map.
  QueryDecoder(const Scope& scope, int64_t width, int depth, const std::vector<int64_t>& points,
               int64_t classes);

  // In training, the first frames and then each layer's answer. Otherwise only the last layer's.
  // `extras_see` is SelfAttention's.
  std::vector<Answer> operator()(const Queries& queries, const Memory& memory,
                                 const at::Tensor& extras_see, bool training) const;

 private:
  struct Layer {
    SelfAttention attention;
    Linear offsets;
    Linear weights;
    Linear gates;
    LayerNorm gate_norm;
    FeedForward feed_forward;
    Mlp spreads;
    Linear classes;
    Mlp quality;
  };

  at::Tensor look(const Layer& layer, const at::Tensor& tokens, const at::Tensor& frames,
                  const Memory& memory) const;

  at::Tensor point_reaches_;  // [P, 1]
  Mlp positions_;
  Mlp first_frames_;
  std::vector<Layer> layers_;
};

}  // namespace boxwright
