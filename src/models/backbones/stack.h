#pragma once

#include "models/backbones/backbone.h"

namespace boxwright {

// A backbone that is one block after another.
class Stack : public Backbone {
 public:
  using Backbone::Backbone;

  // A block with a skip adds its input to its output.
  void add(const Chain& layers, bool has_skip = false);
  void add_after_pooling(const ConvLayer& layer) { after_pooling_.push_back(layer); }
  int64_t outputs() const { return blocks_.back().layers.back().outputs(); }
  int level() const { return level_; }

 private:
  struct Block {
    Chain layers;
    bool has_skip;
    size_t map;  // The one that it leads to.
  };

  Maps forward_normalized(const at::Tensor& input, bool training) const override;

  std::vector<Block> blocks_;
  int level_ = 0;
};

}  // namespace boxwright
