#pragma once

#include "config/schema.h"

namespace boxwright {

// The learning rate rises in a line, and then takes the schedule's shape.
struct ScheduleOptions {
  enum class Kind : uint8_t { cosine, constant, steps, exponential, polynomial, plateau, phases };

  double warmup = 0.05;
  double final_share = 0.01;
  Kind kind = Kind::cosine;
  double power = 1;
  std::vector<double> drops{0.67, 0.89};
  double factor = 0.1;
  int patience = 2;
  std::vector<std::string> phases;

  void describe(Schema& schema);
  // Throws if they contradict each other.
  void check() const;
};

// The share of the full rate at a step, counted from 0, after so many plateaus.
using Schedule = std::function<double(int64_t step, int plateaus)>;
Schedule make_schedule(const ScheduleOptions& options, int64_t steps);

}  // namespace boxwright
