#pragma once

#include "config/schema.h"

namespace boxwright {

// The learning rate rises in a line, then falls along half a cosine.
struct ScheduleOptions {
  double warmup = 0.05;
  double final_share = 0.01;

  void describe(Schema& schema);
  // The share of the full rate at a step, counted from 0.
  double rate_share(int64_t step, int64_t steps) const;
};

}  // namespace boxwright
