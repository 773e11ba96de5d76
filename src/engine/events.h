#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "metrics/evaluation.h"

namespace boxwright {

struct Progress {
  int64_t step = 0;  // Steps taken.
  int64_t steps = 0;
  double epoch = 0;
  double seconds = 0;
};

struct StepEvent {
  Progress progress;
  std::map<std::string, double> losses;
  double lr = 0;
  double images_per_second = 0;  // Of the run so far, without its evaluations.

  double total_loss() const {
    double total = 0;
    for (const auto& [name, value] : losses) total += value;
    return total;
  }
};

struct EvaluationEvent {
  Progress progress;
  Evaluation evaluation;
  bool is_best = false;
};

struct Summary {
  Progress progress;
  EvaluationEvent best;
  double images_per_second = 0;
  double seconds_waiting_for_data = 0;
  double seconds_evaluating = 0;
};

class Listener {
 public:
  virtual ~Listener() = default;

  virtual void on_step(const StepEvent& event) = 0;
  virtual void on_evaluation(const EvaluationEvent& event) = 0;
  virtual void on_finish(const Summary& summary) = 0;
};

}  // namespace boxwright
