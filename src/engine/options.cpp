#include "engine/options.h"

#include "core/duration.h"
#include "core/error.h"
#include "core/log.h"
#include "weights/load.h"

namespace boxwright {

void TrainOptions::describe(Schema& schema) {
  schema.field("epochs", epochs, "Passes over the training images").at_least(1);
  schema.field("time", time, "How long the run may take, such as 10m or 1h30m, in place of epochs");
  schema.field("steps", steps, "The run's length in steps, in place of epochs or time").at_least(1);
  schema.field("batch", batch, "Images in a batch, over all ranks").between(1, 65536);
  schema.field("accumulate", accumulate, "Batches whose gradients make one step").between(1, 4096);
  schema.field("sync_norm", sync_norm,
               "Whether batch normalisation sees all ranks' images, or only its own rank's");
  schema.field("eval_every_steps", eval_every_steps, "Steps between evaluations").at_least(1);
  schema.field("patience", patience, "Evaluations without a gain that end the run; 0 for no limit")
      .at_least(0);
  schema.field("freeze", freezing.any, "Parameters that stay as they start, by name");
  schema.field("freeze_pretrained", frozen_if_pretrained, "Likewise, unless model.weights is none");
  schema.field("freeze_norm", freezing.in_norms,
               "As freeze, but only those of batch normalisation");
  schema.field("initializers", initializers,
               "Other starting values, each as `normal`, `truncated`, `uniform` or `constant`, "
               "with of= and value=");
  schema.choice("load", load, {"none", "backbone", "features", "all"},
                "How much is taken from a TensorFlow checkpoint, which needs this, or from a run");
  schema.field("ema", ema, "Highest decay of the average of the weights; 0 for no averaging")
      .between(0, 1);
  schema.field("seed", seed, "Decides the starting weights, the order and the augmentation")
      .at_least(0);
  if (task != Task::classification) return;
  schema
      .field("class_balance", class_balance,
             "From 0, where each image counts alike, to 1, where each class does")
      .between(0, 1);
  schema.field("class_weights", class_weights, "Factors on the loss of classes, by name")
      .between(0, 1e6);
}

void TrainOptions::settle_length(const Settings& settings) {
  std::vector<const Setting*> given;
  if (epochs) given.push_back(find_setting(settings, "train.epochs"));
  if (steps) given.push_back(find_setting(settings, "train.steps"));
  if (!time.empty()) {
    given.push_back(find_setting(settings, "train.time"));
    if (!parse_duration(time))
      throw InputError(
          "{}: train.time is '{}', but must be a time with its unit, such as 90s, 10m or 1h30m.",
          given.back()->origin, time);
  }
  if (given.size() < 2) return;
  const Setting& last = *std::ranges::max(given);
  const auto file_of = [](const Setting& one) {
    return one.origin.substr(0, one.origin.rfind(':'));
  };
  // A run stores its steps after the time that they were fitted to.
  if (!epochs && last.key == "train.steps" && file_of(last) == file_of(*given.back())) return;
  for (const Setting* earlier : given) {
    if (earlier != &last)
      note("{} ({}) takes the place of {} ({})", last.key, last.origin, earlier->key,
           earlier->origin);
  }
  if (last.key != "train.epochs") epochs.reset();
  if (last.key != "train.steps") steps.reset();
  if (last.key != "train.time") time.clear();
}

void CompressOptions::describe(Schema& schema) {
  schema.field("sparsity", sparsity, "Share of the weights that are pruned to zero")
      .between(0, 0.99);
  schema.field("clusters", clusters, "If not 0, the most values that a layer's weights take")
      .between(0, 256);
  schema.field("start", start, "Share of the run at which pruning or clustering starts")
      .between(0, 1);
  schema.field("end", end, "Share of the run at which they are complete").between(0, 1);
  const Field& name =
      schema.field("quantize", quantize, "Whether training rounds as `export --int8` will");
  schema.field("quantize_from", quantize_from, "Share of the run at which that starts")
      .between(0, 1)
      .only_with(name, {"true"});
}

void CompressOptions::check() const {
  if (start > end) throw InputError("compress.start is after compress.end. Lower it.");
  if (!pins_weights() && (start != CompressOptions().start || end != CompressOptions().end))
    throw InputError(
        "compress.start and compress.end need compress.sparsity or compress.clusters. Set one.");
  if (const int least = sparsity > 0 ? 3 : 2; clusters > 0 && clusters < least)
    throw InputError("compress.clusters is {}, but must be at least {} here.", clusters, least);
}

void ReportOptions::describe(Schema& schema) {
  schema
      .choice("tags", tags, {"boxwright", "tfod"},
              "TensorBoard's tags: ours, or the Object Detection API's")
      .execution_only();
  schema.field("voc", voc, "Add Pascal VOC's AP to a detector's evaluations").execution_only();
  schema.field("dllogger", dllogger, "Also write a log in NVIDIA's dllogger format")
      .execution_only();
  schema.field("profile", profile, "Print where a step's time went").execution_only();
}

RunOptions::RunOptions(const Settings& settings, Task default_task)
    : model(settings, default_task) {
  input.task = augment.task = train.task = model.task();
  apply_settings(model.preset().settings, *this);
  apply_settings(settings, *this);
  model.name = model.preset().name;
  if (report.voc && model.task() != Task::detection)
    throw InputError("report.voc scores boxes, and {} is a classifier. Remove it.", model.name);
  input.check(settings);
  augment.check();
  schedule.check();
  compress.check();
  train.settle_length(settings);
}

Freezing RunOptions::freezing() const {
  Freezing all = train.freezing;
  if (is_pretrained(model))
    std::ranges::copy(train.frozen_if_pretrained, std::back_inserter(all.any));
  return all;
}

void RunOptions::describe(Schema& schema) {
  schema.group("model", model);
  schema.group("input", input);
  schema.group("data", data);
  schema.group("augment", augment);
  schema.group("train", train);
  schema.group("optimizer", optimizer);
  schema.group("schedule", schedule);
  schema.group("compress", compress);
  schema.group("checkpoint", checkpoint);
  schema.group("report", report);
  schema.group("runtime", runtime);
}

}  // namespace boxwright
