#pragma once

#include <cstdint>

#include "core/stopwatch.h"
#include "metrics/diagnosis.h"
#include "metrics/evaluation.h"

namespace boxwright {

using Losses = std::map<std::string, double>;

inline double total_of(const Losses& losses) {
  double total = 0;
  for (const auto& [name, value] : losses) total += value;
  return total;
}

struct Progress {
  int64_t step = 0;  // Steps taken.
  int64_t steps = 0;
  double epoch = 0;
  double seconds = 0;
  double images_per_second = 0;  // Of the run so far, without its evaluations.
};

struct StepEvent {
  Progress progress;
  Losses losses;
  double lr = 0;
};

struct EvaluationEvent {
  Progress progress;
  Evaluation evaluation;
  Diagnosis diagnosis;
  Losses losses;
  bool is_best = false;

  double score() const {
    return evaluation.figures.empty() ? -1 : evaluation.decisive().figures[0].value.value_or(0);
  }
};

// A run so far, over all the processes that have worked on it.
struct Summary {
  Progress progress;
  EvaluationEvent best;
  Laps laps;
  int64_t skipped_steps = 0;
  bool stopped_early = false;
};

class Listener {
 public:
  virtual ~Listener() = default;

  virtual void on_start(const Summary& /*summary*/) {}
  virtual void on_step(const StepEvent& /*event*/) {}
  // Every few steps, with their mean losses.
  virtual void on_interval(const StepEvent& /*event*/) {}
  virtual void on_evaluation(const EvaluationEvent& /*event*/) {}
  virtual void on_finish(const Summary& /*summary*/) {}
};

}  // namespace boxwright
