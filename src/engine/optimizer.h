#pragma once

#include "config/schema.h"
#include "models/parameters.h"

namespace boxwright {

struct OptimizerOptions {
  enum class Kind : uint8_t { adamw, sgd };

  Kind kind = Kind::adamw;
  std::optional<double> lr;
  std::optional<double> backbone_share;
  std::optional<double> weight_decay;
  double momentum = 0.9;
  double clip_norm = 10;

  void describe(Schema& schema);
};

class Optimizer {
 public:
  // The options' `auto` values must have been resolved.
  Optimizer(const Parameters& parameters, const OptimizerOptions& options);

  // Applies the gradients at a share of the full learning rate, and clears them.
  void step(double rate_share);

 private:
  struct Group {
    double lr = 0;
    double weight_decay = 0;
    std::vector<at::Tensor> values;
    std::vector<at::Tensor> momenta;
    std::vector<at::Tensor> squares;  // AdamW's.
  };

  // What to divide the gradients by, to bring their norm within the limit.
  std::optional<at::Tensor> clipping_divisor() const;

  OptimizerOptions options_;
  std::vector<Group> groups_;
  at::Tensor steps_taken_ = at::zeros({});
};

}  // namespace boxwright
