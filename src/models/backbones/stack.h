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

  at::Tensor stage(int level, at::Tensor map, bool training) const override;

 private:
  struct Block {
    Chain layers;
    bool has_skip;
    size_t map;  // The one that it leads to.
  };

  std::vector<Block> blocks_;
  int level_ = 0;
};

}  // namespace boxwright
