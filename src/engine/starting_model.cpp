#include "engine/starting_model.h"

#include <c10/core/GradMode.h>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "weights/safetensors.h"

namespace boxwright {
namespace {

struct ClassRows {
  std::vector<int64_t> from;
  std::vector<int64_t> to;
  std::vector<std::string> kept;
  std::vector<std::string> added;
};

ClassRows match_rows(std::span<const Class> before, std::span<const Class> now) {
  ClassRows rows;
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

bool copy(const at::Tensor& from, const Parameter& to, const ClassRows& rows) {
  const size_t first = to.has_class_rows ? 1 : 0;
  if (from.sizes().slice(first) != to.tensor.sizes().slice(first)) return false;
  if (to.has_class_rows) {
    for (size_t i = 0; i < rows.to.size(); ++i) to.tensor[rows.to[i]].copy_(from[rows.from[i]]);
  } else {
    to.tensor.copy_(from);
  }
  return true;
}

}  // namespace

std::optional<TrainedModel> find_starting_model(const Settings& settings) {
  const Setting* weights = find_setting(settings, "model.weights");
  if (weights == nullptr || lowercase(weights->value) == "none") return std::nullopt;
  const fs::path path = weights->value;
  const bool is_ours = fs::is_directory(path) ||
                       (fs::is_regular_file(path) && is_model(read_safetensors(path).metadata));
  return is_ours ? std::optional(load_model(path)) : std::nullopt;
}

Settings with_inherited_settings(const ModelInfo& start, const Settings& settings) {
  ModelOptions options = start.options;
  const Setting* name = find_setting(settings, "model.name");
  if (name != nullptr && lowercase(trim(name->value)) != options.name) return settings;
  options.max_detections.reset();  // It follows the data.
  Schema schema;
  schema.group("model", options);
  Settings all = schema.current();
  all.insert(all.end(), settings.begin(), settings.end());
  return all;
}

void start_from(const TrainedModel& start, const ModelInfo& info, const Parameters& parameters) {
  const c10::NoGradGuard no_gradients;
  const ClassRows rows = match_rows(start.info.classes, info.classes);
  const Parameters& given = start.network.parameters;
  std::vector<std::string> left;
  bool has_class_outputs = true;
  for (const Parameter& parameter : parameters) {
    const auto found = std::ranges::find(given, parameter.name, &Parameter::name);
    if (found != given.end() && copy(found->tensor, parameter, rows)) continue;
    left.push_back(parameter.name);
    has_class_outputs = has_class_outputs && !parameter.has_class_rows;
  }
  const size_t loaded = parameters.size() - left.size();
  if (start.info.options.preset().backbone != info.options.preset().backbone) {
    throw InputError("{} is a {}, whose backbone {} has not. Leave out --model.",
                     info.options.weights, start.info.options.name, info.options.name);
  }
  note("Weights: {} of {} tensors from {}, which has {}", loaded, parameters.size(),
       info.options.weights, given.size());
  if (!left.empty()) note("Not loaded, and so random: {}", join(left, 4));
  if (!has_class_outputs) return;
  if (!rows.kept.empty()) note("Class outputs kept: {}", join(rows.kept));
  if (!rows.added.empty()) note("Class outputs made anew: {}", join(rows.added));
}

}  // namespace boxwright
