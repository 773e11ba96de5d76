#pragma once

#include "data/augment.h"
#include "data/input.h"
#include "data/splits.h"
#include "engine/checkpoints.h"
#include "engine/optimizer.h"
#include "engine/runtime.h"
#include "engine/schedule.h"
#include "models/presets.h"
#include "weights/tensorflow.h"

namespace boxwright {

struct TrainOptions {
  Task task = Task::detection;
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
  double class_balance = 0;
  std::vector<PatternValue> class_weights;
  Freezing freezing;
  std::vector<std::string> frozen_if_pretrained;
  std::vector<std::string> initializers;
  TensorFlowPart load = TensorFlowPart::none;

  void describe(Schema& schema);
  // Of epochs, time and steps, the last to be set counts.
  void settle_length(const Settings& settings);
};

struct CompressOptions {
  double sparsity = 0;
  int clusters = 0;
  double start = 0.1;
  double end = 0.7;
  bool quantize = false;
  double quantize_from = 0.5;

  void describe(Schema& schema);
  void check() const;
  bool pins_weights() const { return sparsity > 0 || clusters > 0; }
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
  Freezing freezing() const;

  ModelOptions model;
  InputOptions input;
  DataOptions data;
  AugmentOptions augment;
  TrainOptions train;
  OptimizerOptions optimizer;
  ScheduleOptions schedule;
  CompressOptions compress;
  CheckpointOptions checkpoint;
  ReportOptions report;
  RuntimeOptions runtime;
};

}  // namespace boxwright
