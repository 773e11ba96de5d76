#pragma once

#include "cli/commands.h"
#include "cli/predict_inputs.h"
#include "report/predictions.h"

namespace boxwright::cli {

// Something that `predict` writes. It refuses what it cannot do when it is made, before any work.
class Output {
 public:
  virtual ~Output() = default;

  virtual void start() const {}
  // As Receivers has them.
  virtual void with_pixels(Subject& /*subject*/, const Findings& /*findings*/) const {}
  virtual void in_order(const Subject& /*subject*/, const Findings& /*findings*/) {}
  virtual void finish(size_t images) = 0;
};

std::vector<std::unique_ptr<Output>> make_outputs(const PredictArguments& arguments,
                                                  const Inputs& inputs, const ModelInfo& info);

}  // namespace boxwright::cli
