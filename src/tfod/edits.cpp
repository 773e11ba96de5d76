#include "tfod/edits.h"

#include <cmath>

#include "core/error.h"
#include "core/text.h"

namespace boxwright::tfod {
namespace {

struct ShortKey {
  std::string_view key;
  std::string_view paths;  // With spaces between them.
};

// Our own keys for the same things come last, so that the as-run config shows what flags set.
constexpr auto kShortKeys = std::to_array<ShortKey>({
    {"batch_size", "train_config.batch_size"},
    {"train_steps", "train_config.num_steps"},
    {"fine_tune_checkpoint", "train_config.fine_tune_checkpoint"},
    {"fine_tune_checkpoint_type", "train_config.fine_tune_checkpoint_type"},
    {"use_bfloat16", "train_config.use_bfloat16"},
    {"momentum_optimizer_value", "train_config.optimizer.*.momentum_optimizer_value"},
    {"num_classes", "model.*.num_classes"},
    {"focal_loss_gamma", "model.ssd.loss.classification_loss.weighted_sigmoid_focal.gamma"},
    {"focal_loss_alpha", "model.ssd.loss.classification_loss.weighted_sigmoid_focal.alpha"},
    {"label_map_path", "train_input_reader.label_map_path eval_input_reader.label_map_path"},
    {"mask_type", "train_input_reader.mask_type eval_input_reader.mask_type"},
    {"train_input_path", "train_input_reader.tf_record_input_reader.input_path"},
    {"eval_input_path", "eval_input_reader.tf_record_input_reader.input_path"},
    {"train_shuffle", "train_input_reader.shuffle"},
    {"eval_shuffle", "eval_input_reader.shuffle"},
    {"sample_1_of_n_eval_examples", "eval_input_reader.sample_1_of_n_examples"},
    {"eval_num_epochs", "eval_input_reader.num_epochs"},
    {"eval_with_moving_averages", "eval_config.use_moving_averages"},
    {"retain_original_images_in_eval", "eval_config.retain_original_images"},
    {"train.batch", "train_config.batch_size"},
    {"train.steps", "train_config.num_steps"},
    {"data.val_every", "eval_input_reader.sample_1_of_n_examples"},
    {"data.label_map", "train_input_reader.label_map_path eval_input_reader.label_map_path"},
});

// How a dotted path may start, and the field that this stands for.
constexpr auto kStarts = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"model.ssd.", "model.ssd."},
    {"model.faster_rcnn.", "model.faster_rcnn."},
    {"model.center_net.", "model.center_net."},
    {"train_config.", "train_config."},
    {"eval_config.", "eval_config."},
    {"train_input_reader.", "train_input_reader."},
    {"train_input_config.", "train_input_reader."},
    {"eval_input_reader.", "eval_input_reader."},
    {"eval_input_config.", "eval_input_reader."},
    {"graph_rewriter", "graph_rewriter"},
});

// Warm-up and later rates keep their proportions.
void set_rate(Pipeline& pipeline, const Setting& setting) {
  const std::optional<double> rate = parse_number(trim(setting.value));
  if (!rate || *rate <= 0)
    throw InputError("{}: {} is '{}', but must be a number above 0.", setting.origin, setting.key,
                     setting.value);
  const Node schedule = pipeline.root()["train_config.optimizer.*.learning_rate.*"];
  const std::string base = base_rate_of(schedule);
  const double factor = *rate / schedule.number(base);
  Settings changes{{schedule.path() + '.' + base, setting.value, setting.origin}};
  const auto scale = [&](const Node& node, const char* name) {
    if (std::isfinite(factor))
      changes.push_back({node.path() + '.' + name, formatted("{:.9g}", node.number(name) * factor),
                         setting.origin});
  };
  if (base == "learning_rate_base") scale(schedule, "warmup_learning_rate");
  if (schedule.path().ends_with("manual_step_learning_rate")) {
    for (const Node& step : schedule.all("schedule")) scale(step, "learning_rate");
  }
  for (const Setting& change : changes) pipeline.set(change);
}

void set_loss_ratio(Pipeline& pipeline, const Setting& setting) {
  const auto set = [&](const std::string& path, bool is_of_classes) {
    pipeline.set({path, is_of_classes ? setting.value : "1", setting.origin});
  };
  if (pipeline.root()["model"].kind() == "faster_rcnn") {
    set("model.faster_rcnn.first_stage_localization_loss_weight", false);
    set("model.faster_rcnn.second_stage_localization_loss_weight", false);
    set("model.faster_rcnn.first_stage_objectness_loss_weight", true);
    set("model.faster_rcnn.second_stage_classification_loss_weight", true);
  } else {
    set("model.ssd.loss.localization_weight", false);
    set("model.ssd.loss.classification_weight", true);
  }
}

}  // namespace

std::string base_rate_of(const Node& schedule) {
  if (schedule.path().ends_with("constant_learning_rate")) return "learning_rate";
  return schedule.path().ends_with("cosine_decay_learning_rate") ? "learning_rate_base"
                                                                 : "initial_learning_rate";
}

bool edit(Pipeline& pipeline, const Setting& setting) {
  const std::string& key = setting.key;
  const auto* short_key = std::ranges::find(kShortKeys, key, &ShortKey::key);
  const auto* start =
      std::ranges::find_if(kStarts, [&](const auto& one) { return key.starts_with(one.first); });
  if (key == "learning_rate" || key == "optimizer.lr") {
    set_rate(pipeline, setting);
  } else if (key == "classification_localization_weight_ratio") {
    set_loss_ratio(pipeline, setting);
  } else if (short_key != kShortKeys.end()) {
    for (const std::string_view path : split(short_key->paths, " "))
      pipeline.set({std::string(path), setting.value, setting.origin});
  } else if (start != kStarts.end()) {
    pipeline.set({std::string(start->second) + key.substr(start->first.size()), setting.value,
                  setting.origin});
  } else {
    return false;
  }
  return true;
}

}  // namespace boxwright::tfod
