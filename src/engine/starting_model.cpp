#include "engine/starting_model.h"

#include <c10/core/GradMode.h>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "engine/checkpoints.h"
#include "engine/plan.h"
#include "weights/bundle.h"
#include "weights/foreign.h"
#include "weights/hub.h"
#include "weights/load.h"
#include "weights/safetensors.h"

namespace boxwright {
namespace {

struct RowPairs {
  std::vector<int64_t> from;
  std::vector<int64_t> to;
  std::vector<std::string> kept;
  std::vector<std::string> added;
};

RowPairs match_rows(std::span<const Class> before, std::span<const Class> now) {
  RowPairs rows;
  for (int64_t row = 0; const Class& item : now) {
    const auto found = std::ranges::find(before, item.name, &Class::name);
    if (found != before.end()) {
      rows.from.push_back(found - before.begin());
      rows.to.push_back(row);
    }
    (found != before.end() ? rows.kept : rows.added).push_back(item.name);
    ++row;
  }
  return rows;
}

bool copy(const Parameter& from, size_t from_classes, const Parameter& to, size_t to_classes,
          const RowPairs& rows) {
  const auto [groups, backgrounds] = to.class_rows;
  const size_t first = groups > 0 ? 1 : 0;
  if (from.tensor.sizes().slice(first) != to.tensor.sizes().slice(first) ||
      from.class_rows.groups != groups || from.class_rows.backgrounds != backgrounds)
    return false;
  if (groups == 0) {
    to.tensor.copy_(from.tensor);
    return true;
  }
  const auto by_class = [&](const at::Tensor& tensor, size_t classes) {
    return tensor.unflatten(0, {groups, backgrounds + static_cast<int64_t>(classes), -1})
        .transpose(0, 1);
  };
  const at::Tensor source = by_class(from.tensor, from_classes);
  const at::Tensor target = by_class(to.tensor, to_classes);
  target.narrow(0, 0, backgrounds).copy_(source.narrow(0, 0, backgrounds));
  for (size_t i = 0; i < rows.to.size(); ++i)
    target[backgrounds + rows.to[i]].copy_(source[backgrounds + rows.from[i]]);
  return true;
}

TrainedModel to_trained_model(const ForeignModel& foreign, const fs::path& file) {
  ModelInfo info{ModelOptions(foreign.settings, Task::detection), foreign.classes};
  apply_group(foreign.settings, "model", info.options);
  Network network(info.options, info.classes.size(), /*seed=*/0);
  std::vector<std::string> problems = copy_tensors(foreign.contents, network.parameters);
  for (const auto& [name, tensor] : foreign.contents.tensors) {
    if (std::ranges::count(network.parameters, name, &Parameter::name) == 0)
      problems.push_back(name + " has no place");
  }
  if (!problems.empty()) {
    throw InputError(
        "{} is like {}, but is not one that can be loaded: {}. docs/training.md lists those that "
        "can.",
        file, foreign.title, join(problems, 2));
  }
  note("Reading {} as {}{}", file, foreign.title, foreign.assumptions);
  return {std::move(info), std::move(network)};
}

}  // namespace

std::optional<fs::path> tensorflow_checkpoint_at(const fs::path& path) {
  const bool is_ours = fs::exists(path / kModelFileName) || !list_checkpoints(path).empty();
  return is_ours ? std::nullopt : find_tensorflow_checkpoint(path);
}

std::optional<TrainedModel> find_starting_model(const Settings& settings) {
  const Setting* given = find_setting(settings, "model.weights");
  const std::string weights =
      given != nullptr ? given->value : ModelOptions(settings, Task::detection).weights;
  // timm's are backbones alone.
  if (lowercase(weights) == "none" || weights.starts_with("hf:timm/")) return std::nullopt;
  const fs::path path = is_on_hub(weights) ? fetch_from_hub(weights) : fs::path(weights);
  if (tensorflow_checkpoint_at(path)) return std::nullopt;
  if (fs::is_directory(path)) return load_model(path);
  if (!fs::is_regular_file(path)) return std::nullopt;
  const TensorFile contents = read_weights(path);
  if (is_model(contents.metadata)) return load_model(contents, path);
  const std::optional<ForeignModel> foreign = recognise_foreign_model(contents, path.filename());
  return foreign ? std::optional(to_trained_model(*foreign, path)) : std::nullopt;
}

std::optional<TrainedModel> find_published_model(const std::string& name) {
  if (find_preset(name) == nullptr) return std::nullopt;
  const Settings settings{{"model.name", name}};
  std::optional<TrainedModel> model;
  try {
    model = find_starting_model(settings);
  } catch (const Failure& failure) {
    // The rest of its message is advice on training.
    throw Failure("{} Run the command again to go on with the download.",
                  split_lines(failure.what())[0]);
  }
  if (!model)
    throw InputError(
        "Only the backbone of {} is pretrained. Train it first, and give its run folder.", name);
  InputOptions input = RunOptions(settings, Task::detection).input;
  model->info.canvas = make_canvas(input, model->info.task(), {});
  return model;
}

Settings with_inherited_settings(const ModelInfo& start, const Settings& settings) {
  ModelOptions options = start.options;
  const Setting* name = find_setting(settings, "model.name");

  options.max_detections.reset();  // It follows the data.
  Settings all = options.settings();
  if (name != nullptr && lowercase(trim(name->value)) != options.name) {
    std::erase_if(all, [](const Setting& one) {
      return one.key != "model.padding" && !one.key.starts_with("model.backbone.");
    });
  }
  all.insert(all.end(), settings.begin(), settings.end());
  return all;
}

void start_from(const TrainedModel& start, const ModelInfo& info, const Parameters& parameters) {
  const c10::NoGradGuard no_gradients;
  const RowPairs rows = match_rows(start.info.classes, info.classes);
  const Parameters& given = start.network.parameters;
  std::vector<std::string> left;
  bool has_class_outputs = std::ranges::any_of(
      parameters, [](const Parameter& one) { return one.class_rows.groups > 0; });
  for (const Parameter& parameter : parameters) {
    const auto found = std::ranges::find(given, parameter.name, &Parameter::name);
    if (found != given.end() &&
        copy(*found, start.info.classes.size(), parameter, info.classes.size(), rows))
      continue;
    left.push_back(parameter.name);
    has_class_outputs = has_class_outputs && parameter.class_rows.groups == 0;
  }
  const size_t loaded = parameters.size() - left.size();
  if (start.info.options.preset().backbone != info.options.preset().backbone) {
    throw InputError("{} is a {}, whose backbone {} has not. Leave out --model.",
                     info.options.weights, start.info.options.name, info.options.name);
  }
  if (start.info.options.backbone.width != info.options.backbone.width)
    throw InputError("{} has a model.backbone.width of {}. Leave that option out.",
                     info.options.weights, start.info.options.backbone.width);
  note("Weights: {} of {} tensors from {}, which has {}", loaded, parameters.size(),
       info.options.weights, given.size());
  if (!left.empty()) note("Not loaded, and so random: {}", join(left, 4));
  if (!has_class_outputs) return;
  if (!rows.kept.empty()) note("Class outputs kept: {}", join(rows.kept));
  if (!rows.added.empty()) note("Class outputs made anew: {}", join(rows.added));
}

}  // namespace boxwright
