#include "engine/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace boxwright {

void ScheduleOptions::describe(Schema& schema) {
  const Field& name = schema.choice(
      "name", kind, {"cosine", "constant", "steps", "exponential", "polynomial", "plateau"},
      "How the learning rate falls");
  schema.field("warmup", warmup, "Share of the run in which the learning rate rises").between(0, 1);
  schema.field("final_share", final_share, "The lowest learning rate, as a share of the highest")
      .between(0, 1)
      .only_with(name, {"cosine", "exponential", "polynomial", "plateau"});
  schema.field("power", power, "The polynomial's degree")
      .between(0.01, 100)
      .only_with(name, {"polynomial"});
  schema.field("drops", drops, "Shares of the run at which the rate drops")
      .between(0, 1)
      .only_with(name, {"steps"});
  schema.field("factor", factor, "What each drop multiplies the rate by")
      .between(0, 1)
      .only_with(name, {"steps", "plateau"});
  schema.field("patience", patience, "Evaluations without a gain before each drop")
      .at_least(1)
      .only_with(name, {"plateau"});
}

double ScheduleOptions::rate_share(int64_t step, int64_t steps, int plateaus) const {
  const auto now = static_cast<double>(step);
  const auto length = static_cast<double>(steps);
  const double rising = std::floor(warmup * length);
  if (now < rising) return (now + 1) / rising;
  const double fallen = (now - rising) / std::max(length - 1 - rising, 1.0);
  switch (kind) {
    case Kind::cosine:
      return std::lerp(final_share, 1.0, (1 + std::cos(std::numbers::pi * fallen)) / 2);
    case Kind::steps:
      return std::pow(factor, std::ranges::count_if(drops, [&](double at) {
                        return now >= std::round(at * length);
                      }));
    case Kind::exponential:
      return std::pow(final_share, fallen);
    case Kind::polynomial:
      return std::lerp(final_share, 1.0, std::pow(1 - fallen, power));
    case Kind::plateau:
      return std::max(std::pow(factor, plateaus), final_share);
    case Kind::constant:
      break;
  }
  return 1;
}

}  // namespace boxwright
