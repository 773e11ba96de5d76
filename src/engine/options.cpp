#include "engine/options.h"

#include "core/error.h"
#include "core/log.h"

namespace boxwright {

void InputOptions::describe(Schema& schema) {
  schema.field("size", size, "The longer side of the network's input, in pixels")
      .multiple_of(stride_of(kCoarsestLevel))
      .between(32, 4096);
  schema.field("aspect", aspect, "The input's width over its height").between(0.05, 20);
}

void TrainOptions::describe(Schema& schema) {
  schema.field("epochs", epochs, "Passes over the training images").at_least(1);
  schema.field("steps", steps, "The run's length in steps, in place of epochs").at_least(1);
  schema.field("batch", batch, "Images in a batch").between(1, 65536);
  schema.field("accumulate", accumulate, "Batches whose gradients make one step").between(1, 4096);
  schema.field("eval_every_steps", eval_every_steps, "Steps between evaluations").at_least(1);
  schema.field("patience", patience, "Evaluations without a gain that end the run; 0 for no limit")
      .at_least(0);
  schema.field("freeze", freezing.any, "Parameters that stay as they start, by name");
  schema.field("freeze_norm", freezing.in_norms, "Likewise, but only those of batch normalisation");
  schema.field("ema", ema, "Highest decay of the average of the weights; 0 for no averaging")
      .between(0, 1);
  schema.field("seed", seed, "Decides the starting weights, the order and the augmentation")
      .at_least(0);
}

void ReportOptions::describe(Schema& schema) {
  schema.field("dllogger", dllogger, "Also write a log in NVIDIA's dllogger format")
      .execution_only();
  schema.field("profile", profile, "Print where a step's time went").execution_only();
}

RunOptions::RunOptions(const Settings& settings, Task default_task)
    : model(settings, default_task) {
  augment.task = model.task();
  apply_settings(model.preset().settings, *this);
  apply_settings(settings, *this);
  model.name = model.preset().name;
  if (schedule.kind == ScheduleOptions::Kind::exponential && schedule.final_share == 0)
    throw InputError("An exponential schedule never reaches 0. Raise schedule.final_share.");
  if (augment.jitter_low > augment.jitter_high)
    throw InputError("augment.jitter_low is above augment.jitter_high. Lower it.");
  if (train.epochs && train.steps) {
    const auto [earlier, later] = std::minmax(
        {find_setting(settings, "train.epochs"), find_setting(settings, "train.steps")});
    note("{} ({}) takes the place of {} ({})", later->key, later->origin, earlier->key,
         earlier->origin);
    (earlier->key == "train.epochs" ? train.epochs : train.steps).reset();
  }
}

void RunOptions::describe(Schema& schema) {
  schema.group("model", model);
  schema.group("input", input);
  schema.group("data", data);
  schema.group("augment", augment);
  schema.group("train", train);
  schema.group("optimizer", optimizer);
  schema.group("schedule", schedule);
  schema.group("checkpoint", checkpoint);
  schema.group("report", report);
  schema.group("runtime", runtime);
}

}  // namespace boxwright
