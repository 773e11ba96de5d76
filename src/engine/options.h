#pragma once

#include "data/augment.h"
#include "data/splits.h"
#include "engine/checkpoints.h"
#include "engine/optimizer.h"
#include "engine/runtime.h"
#include "engine/schedule.h"
#include "models/presets.h"
#include "weights/tensorflow.h"

namespace boxwright {

struct InputOptions {
  Task task = Task::detection;
  std::optional<int> size;
  int short_side = 0;
  std::optional<double> aspect;
  int multiple = kSizeStep;
  Canvas::Fit fit = Canvas::Fit::letterbox;
  std::vector<double> padding = std::vector<double>(3, Canvas::kGrey);

  void describe(Schema& schema);
  void check(const Settings& settings) const;
};

struct TrainOptions {
  std::optional<int> epochs;
  std::string time;
  std::optional<int> steps;
  std::optional<int> batch;
  std::optional<int> eval_every_steps;
  double ema = 0.9998;
  int seed = 0;
  int accumulate = 1;
  bool sync_norm = true;
  int patience = 0;
  Freezing freezing;
  std::vector<std::string> initializers;
  TensorFlowPart load = TensorFlowPart::none;

  void describe(Schema& schema);
  // Of epochs, time and steps, the last to be set counts.
  void settle_length(const Settings& settings);
};

struct ReportOptions {
  enum class Tags : uint8_t { boxwright, tfod };

  Tags tags = Tags::boxwright;
  bool voc = false;
  bool dllogger = false;
  bool profile = false;

  void describe(Schema& schema);
};

// Every option of a run.
struct RunOptions {
  // Checks and applies the settings. Without a model among them, the task's default is used.
  RunOptions(const Settings& settings, Task default_task);

  void describe(Schema& schema);

  ModelOptions model;
  InputOptions input;
  DataOptions data;
  AugmentOptions augment;
  TrainOptions train;
  OptimizerOptions optimizer;
  ScheduleOptions schedule;
  CheckpointOptions checkpoint;
  ReportOptions report;
  RuntimeOptions runtime;
};

}  // namespace boxwright
