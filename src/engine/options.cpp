#include "engine/options.h"

#include "core/error.h"
#include "core/log.h"

namespace boxwright {

void InputOptions::describe(Schema& schema) {
  schema
      .field(
          "size", size,
          "The longer side of the network's input, in pixels; a multiple of 32 unless there is a "
          "short side")
      .between(32, 4096);
  Field& shape =
      schema.field("aspect", aspect, "The input's width over its height").between(0.05, 20);
  if (task != Task::detection) return;
  const Field& side =
      schema
          .field("short_side", short_side,
                 "If not 0, images are scaled to this shorter side, as far as the size allows, and "
                 "batches are grouped by shape")
          .between(0, 4096);
  shape.only_with(side, {"0"});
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
  input.task = augment.task = model.task();
  apply_settings(model.preset().settings, *this);
  apply_settings(settings, *this);
  model.name = model.preset().name;
  if (schedule.kind == ScheduleOptions::Kind::exponential && schedule.final_share == 0)
    throw InputError("An exponential schedule never reaches 0. Raise schedule.final_share.");
  if (input.size && *input.size % kSizeStep != 0 && input.short_side == 0)
    throw InputError(
        "{}: input.size is {}, but must be a multiple of {} unless input.short_side is given.",
        find_setting(settings, "input.size")->origin, *input.size, kSizeStep);
  if (input.short_side > input.size.value_or(INT_MAX))
    throw InputError("input.short_side is above input.size, which is the longer side. Lower it.");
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
