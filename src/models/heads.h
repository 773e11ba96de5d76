#pragma once

#include "models/backbones/backbone.h"

namespace boxwright {

// A head's last layer, which gives some values for each place in each cell of a map.
class Answers {
 public:
  // SSDLite's is separable, with normalisation and ReLU6 between its two layers.
  enum class Form : uint8_t { pointwise, separable, lite, full };

  // Outputs start near the bias.
  Answers(const Scope& scope, Form form, int64_t inputs, int64_t places, int64_t values,
          double bias = 0, ClassRows rows = {});

  // Runs the tower and then itself, from [B, C, H, W] to [B, H * W * places, values] in the
  // weights' precision.
  at::Tensor operator()(Chain tower, const at::Tensor& map, bool training) const;

 private:
  Chain layers_;
  std::optional<Linear> linear_;
  int64_t values_;
};

struct Head {
  Chain tower;
  Answers answers;

  at::Tensor operator()(const at::Tensor& map, bool training) const {
    return answers(tower, map, training);
  }
};

// The logit at which all classes together have a chance of about one in a hundred.
inline double rare_logit(int64_t classes) { return std::log(0.01 / static_cast<double>(classes)); }

struct HeadOptions {
  bool shared = true;
  int depth = 4;
  BlockOptions blocks;
  bool one_tower = false;
  Answers::Form output = Answers::Form::full;

  void describe(Schema& schema);
};

// For each anchor of each map, its logits and its box's code.
class AnchorHeads {
 public:
  struct Outputs {
    at::Tensor logits;  // [B, anchors, classes], after a column for the background if there is one.
    at::Tensor codes;   // [B, anchors, 4]
  };

  // `places` is the number of anchors in a cell of each map.
  AnchorHeads(const Scope& scope, const HeadOptions& options, const Channels& channels,
              const std::vector<int64_t>& places, int64_t classes, bool has_background,
              double class_bias);

  Outputs operator()(size_t level, const at::Tensor& map, bool training) const;

 private:
  std::vector<Chain> common_towers_;  // All three are by level.
  std::vector<Head> classes_;
  std::vector<Head> boxes_;
};

}  // namespace boxwright
