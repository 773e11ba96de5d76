#pragma once

#include "models/backbones/backbone.h"
#include "models/transformer.h"

namespace boxwright {

struct HybridOptions {
  int branch_width = 0;
  int branch_depth = 0;

  void describe(Schema& schema);
};

// RT-DETR's hybrid encoder, with D-FINE's blocks: attention on the coarsest map, and then a pass
// down the levels and up again.
class HybridEncoder {
 public:
  HybridEncoder(const Scope& scope, const Channels& inputs, int64_t width,
                const HybridOptions& options);
  Maps operator()(Maps maps, bool training) const;

 private:
  // Half of its channels go through ever deeper branches, and all that it makes is joined.
  class Mixer {
   public:
    Mixer(const Scope& scope, int64_t width, const HybridOptions& options);
    at::Tensor operator()(const at::Tensor& one, const at::Tensor& other, bool training) const;

   private:
    struct Branch {
      Chain deep;
      Chain shallow;
      std::vector<std::pair<Chain, Chain>> pairs;  // A 3x3 layer beside a 1x1 one.
      Chain last;
    };

    Chain first_;
    std::vector<Branch> branches_;
    Chain last_;
  };

  at::Tensor attend(const at::Tensor& map) const;

  std::vector<Chain> projections_;
  SelfAttention attention_;
  FeedForward feed_forward_;
  std::vector<Chain> laterals_;
  std::vector<Mixer> downward_;
  std::vector<Chain> strided_;
  std::vector<Mixer> upward_;
};

}  // namespace boxwright
