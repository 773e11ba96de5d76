#include "engine/schedule.h"

#include <cmath>
#include <numbers>

namespace boxwright {

void ScheduleOptions::describe(Schema& schema) {
  schema.field("warmup", warmup, "Share of the run in which the learning rate rises").between(0, 1);
  schema.field("final_share", final_share, "The last learning rate, as a share of the highest")
      .between(0, 1);
}

double ScheduleOptions::rate_share(int64_t step, int64_t steps) const {
  const auto now = static_cast<double>(step);
  const double rising = std::floor(warmup * static_cast<double>(steps));
  if (now < rising) return (now + 1) / rising;
  const double fallen = (now - rising) / std::max(static_cast<double>(steps) - 1 - rising, 1.0);
  return std::lerp(final_share, 1.0, (1 + std::cos(std::numbers::pi * fallen)) / 2);
}

}  // namespace boxwright
