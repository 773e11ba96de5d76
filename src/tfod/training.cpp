#include "core/log.h"
#include "core/text.h"
#include "tfod/edits.h"
#include "tfod/translation.h"

namespace boxwright::tfod {
namespace {

void translate_schedule(Translation& out, const Node& rate) {
  const Node schedule = rate["*"];
  const std::string kind = rate.kind();
  const std::string base_name = base_rate_of(schedule);
  const double base = schedule.number(base_name);
  if (base <= 0) schedule.refuse(base_name, "Give it a rate above 0.");
  out.copy("optimizer.lr", schedule, base_name);
  out.set("schedule.name", "phases", schedule);
  const auto phase = [&](const char* shape, double start, double value,
                         const std::string& more = "") {
    out.add("schedule.phases",
            formatted("{} start={:.0f} share={:.9g}{}", shape, start, value / base, more),
            schedule);
  };
  if (kind == "constant_learning_rate") {
    phase("flat", 0, base);
  } else if (kind == "cosine_decay_learning_rate") {
    const double warm = schedule.number("warmup_steps");
    const double falling = warm + schedule.number("hold_base_rate_steps");
    if (schedule.number("total_steps") < falling)
      schedule.refuse("total_steps", "Raise it, or lower warmup_steps.");
    phase("linear", 0, schedule.number("warmup_learning_rate"));
    if (falling > warm) phase("flat", warm, base);
    phase("cosine", falling, base);
    phase("flat", schedule.number("total_steps"), 0);
  } else if (kind == "manual_step_learning_rate") {
    const std::vector<Node> steps = schedule.all("schedule");
    phase(schedule.flag("warmup") && !steps.empty() ? "linear" : "flat", 0, base);
    for (const Node& step : steps) phase("flat", step.number("step"), step.number("learning_rate"));
  } else {
    const double first = schedule.number("burnin_learning_rate");
    const double least = schedule.number("min_learning_rate");
    const double start = schedule.number("burnin_steps");
    if (start > 0) phase("flat", 0, std::max(first > 0 ? first : base, least));
    phase("decay", start, base,
          formatted(" factor={} every={} stairs={} least={:.9g}", schedule.text("decay_factor"),
                    schedule.text("decay_steps"), schedule.text("staircase"), least / base));
  }
}

void translate_optimizer(Translation& out, const Node& config) {
  const Node optimizer = config["optimizer"];
  const Node values = optimizer["*"];
  const std::string kind = optimizer.kind();
  // Only TensorFlow 1 had extractors without this ending, and its momentum was PyTorch's.
  const bool is_of_first_release =
      !out.root["model"].has("center_net") &&
      !out.root.text("model.*.feature_extractor.type").ends_with("_keras");
  out.set("optimizer.convention",
          kind == "momentum_optimizer" && is_of_first_release ? "pytorch" : "tensorflow",
          optimizer);
  if (kind == "adam_optimizer") {
    out.set("optimizer.name", "adam", optimizer);
    out.set("optimizer.squares_decay", 0.999, optimizer);
  } else {
    out.set("optimizer.name", kind == "momentum_optimizer" ? "sgd" : "rmsprop", optimizer);
    out.copy("optimizer.momentum", values, "momentum_optimizer_value");
  }
  if (kind != "momentum_optimizer") out.copy("optimizer.epsilon", values, "epsilon");
  if (kind == "rms_prop_optimizer") out.copy("optimizer.squares_decay", values, "decay");
  out.set("optimizer.weight_decay", 0, optimizer);
  out.set("optimizer.backbone_share", 1, optimizer);
  out.copy("optimizer.clip_norm", config, "gradient_clipping_by_norm");
  translate_schedule(out, values["learning_rate"]);

  // An average that is never evaluated or exported makes no difference.
  const bool uses_average = out.root.flag("eval_config.use_moving_averages");
  const double decay = optimizer.number("moving_average_decay");
  out.set("train.ema", optimizer.flag("use_moving_average") && uses_average ? decay : 0, optimizer);
}

void translate_start(Translation& out, const Node& config) {
  const std::map<std::string, std::string> parts{
      {"classification", "backbone"}, {"detection", "features"}, {"full", "all"}};
  const bool is_of_detector = config.flag("from_detection_checkpoint");
  std::string type = config.text("fine_tune_checkpoint_type");
  if (type.empty()) type = is_of_detector ? "detection" : "classification";
  if (!parts.contains(type))
    config.refuse("fine_tune_checkpoint_type", "Use classification, detection or full.");
  config.pass_over(
      {"load_all_detection_checkpoint_vars"});  // It is for checkpoints of TensorFlow 1.
  const std::string source = config.text("fine_tune_checkpoint");
  out.set("model.weights", source.empty() ? "none" : source, config, "fine_tune_checkpoint");
  if (out.is_tensorflows && !source.empty()) out.set("train.load", parts.at(type), config);
}

void translate_readers(Translation& out) {
  const Node reader = out.root["train_input_reader"];
  // Masks are read whenever the model learns them.
  reader.pass_over({"load_instance_masks"});
  out.copy("data.path", reader, "tf_record_input_reader.input_path");
  out.copy("data.label_map", reader, "label_map_path");
  out.set("data.splits", false, reader);
  if (out.root.number("train_config.num_steps") == 0 && reader.number("num_epochs") > 0)
    out.copy("train.epochs", reader, "num_epochs");
  const std::vector<Node> others = out.root.all("eval_input_reader");
  if (others.size() > 1)
    out.root.refuse("eval_input_reader.1", "Keep one, and give the rest to `boxwright eval`.");
  for (const Node& other : others) {
    other.pass_over({"load_instance_masks", "shuffle", "num_epochs"});
    if (other.has("label_map_path")) other.require("label_map_path", reader.text("label_map_path"));
    out.copy("data.val", other, "tf_record_input_reader.input_path");
    out.copy("data.val_every", other, "sample_1_of_n_examples");
  }
}

void translate_evaluation(Translation& out, const Node& config) {
  config.pass_over({"batch_size", "eval_instance_masks", "include_metrics_per_category"});
  out.set("report.tags", "tfod", config);
  for (const std::string& set : lines_of(config.text("metrics_set"))) {
    if (set == "pascal_voc_detection_metrics") {
      out.set("report.voc", true, config);
    } else if (set != "coco_detection_metrics" && set != "coco_mask_metrics") {
      config.refuse(
          "metrics_set",
          "Use coco_detection_metrics, coco_mask_metrics or pascal_voc_detection_metrics.");
    }
  }
}

void translate_quantization(Translation& out, const Node& rules, double steps) {
  rules.require("weight_bits", "8");
  rules.require("activation_bits", "8");
  out.set("compress.quantize", true, rules);
  if (const double delay = rules.number("delay"); delay < steps) {
    out.set("compress.quantize_from", delay / steps, rules, "delay");
  } else {
    note("{}: the delay is not within num_steps, so quantisation starts halfway through the run.",
         rules.origin("delay"));
  }
}

}  // namespace

void translate_training(Translation& out) {
  constexpr double kStepsBetweenEvaluations = 1000;  // As between the API's checkpoints.
  const Node config = out.root["train_config"];
  const double steps = config.number("num_steps");
  out.copy("train.batch", config, "batch_size");
  if (steps != 0) out.copy("train.steps", config, "num_steps");
  if (steps > 8 * kStepsBetweenEvaluations)
    out.set("train.eval_every_steps", kStepsBetweenEvaluations, config);
  translate_optimizer(out, config);
  translate_start(out, config);
  translate_readers(out);
  if (out.root.has("graph_rewriter"))
    translate_quantization(out, out.root["graph_rewriter.quantization"], steps);
  translate_evaluation(out, out.root["eval_config"]);
}

}  // namespace boxwright::tfod
