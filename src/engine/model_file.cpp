#include "engine/model_file.h"

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/text.h"
#include "data/classes.h"
#include "weights/load.h"

namespace boxwright {
namespace {

using nlohmann::json;

constexpr int kFormatVersion = 1;
constexpr const char* kFormatName = "boxwright";

json options_to_json(const ModelOptions& options) {
  json values;
  for (const Setting& setting : options.settings()) values[setting.key] = setting.value;
  values.erase("model.weights");  // It may be a private path, and the model no longer needs it.
  return values;
}

ModelInfo from_metadata(Metadata& metadata, const fs::path& file) {
  const auto part = [&](const char* key) { return json::parse(metadata[key]); };
  Settings settings;
  for (const auto& [key, value] : part("options").get<std::map<std::string, std::string>>()) {
    settings.push_back({key, value, file});
  }
  ModelInfo info{ModelOptions(settings, Task::detection)};
  apply_group(settings, "model", info.options);
  for (const json& item : part("classes"))
    info.classes.push_back({class_name(item.at("name").get<std::string>()), item.at("id")});
  const json preprocessing = part("preprocessing");
  info.canvas = {
      {preprocessing.at("width"), preprocessing.at("height")},
      preprocessing.at("fit") == "letterbox" ? Canvas::Fit::letterbox : Canvas::Fit::stretch};
  if (preprocessing.contains("long_side"))
    info.canvas.bounds = {preprocessing.at("long_side"), preprocessing.at("short_side")};
  if (preprocessing.at("padding").is_array())
    preprocessing.at("padding").get_to(info.canvas.padding);
  if (const json threshold = part("threshold"); !threshold.is_null())
    info.threshold = threshold.get<double>();
  const json holdout = part("holdout");
  info.holdout = {holdout.at("share"), holdout.at("witnesses")};
  std::ranges::sort(info.holdout.witnesses);
  return info;
}

[[noreturn]] void refuse_as_damaged(const fs::path& file, std::string_view sign) {
  throw InputError("{} is damaged: {}. Copy it again.", file, sign);
}

}  // namespace

Metadata to_metadata(const ModelInfo& info) {
  json classes = json::array();
  for (const Class& item : info.classes) classes.push_back({{"id", item.id}, {"name", item.name}});
  json preprocessing{
      {"width", info.canvas.size.width},
      {"height", info.canvas.size.height},
      {"fit", info.canvas.fit == Canvas::Fit::letterbox ? "letterbox" : "stretch"},
      {"padding",
       info.canvas.padding == Canvas().padding ? json(Canvas::kGrey) : json(info.canvas.padding)},
      {"mean", info.options.backbone.mean()},
      {"deviation", info.options.backbone.deviation()}};
  if (const auto& bounds = info.canvas.bounds)
    preprocessing.update({{"long_side", bounds->width}, {"short_side", bounds->height}});
  return {{"format", kFormatName},
          {"format_version", std::to_string(kFormatVersion)},
          {"options", options_to_json(info.options).dump()},
          {"classes", classes.dump()},
          {"preprocessing", preprocessing.dump()},
          {"threshold", (info.threshold ? json(*info.threshold) : json()).dump()},
          {"holdout",
           json{{"share", info.holdout.share}, {"witnesses", info.holdout.witnesses}}.dump()}};
}

bool is_model(const Metadata& metadata) {
  return metadata.contains("format") && metadata.at("format") == kFormatName;
}

ModelInfo read_model_info(Metadata metadata, const fs::path& file) {
  if (!is_model(metadata)) {
    throw InputError(
        "{} is not a Boxwright model. Give a run folder, its {}, or a file from `boxwright "
        "export`.",
        file, kModelFileName);
  }
  if (parse_integer(metadata["format_version"]) != kFormatVersion) {
    throw InputError(
        "{} has format version {}, and this program reads up to {}. Upgrade Boxwright.", file,
        metadata["format_version"], kFormatVersion);
  }
  try {
    ModelInfo info = from_metadata(metadata, file);
    if (!info.classes.empty() && !box_of(info.canvas.size).empty()) return info;
  } catch (const json::exception&) {
    refuse_as_damaged(file, "its header cannot be read");
  }
  refuse_as_damaged(file, "its header has no classes or no input size");
}

void save_model(const fs::path& file, const TrainedModel& model) {
  TensorFile contents{{}, to_metadata(model.info)};
  for (const Parameter& parameter : model.network.parameters)
    contents.tensors[parameter.name] = parameter.tensor;
  add_checksum(contents);
  write_safetensors(file, contents);
}

TrainedModel load_model(const fs::path& run) {
  const fs::path file = fs::is_directory(run) ? run / kModelFileName : run;
  if (!fs::exists(file)) {
    throw InputError("There is no model at {}. Give the folder that `boxwright train --out` wrote.",
                     file);
  }
  return load_model(read_safetensors(file), file);
}

TrainedModel load_model(const TensorFile& contents, const fs::path& file) {
  ModelInfo info = read_model_info(contents.metadata, file);
  Network network(info.options, info.classes.size(), /*seed=*/0);
  const std::vector<std::string> problems = copy_tensors(contents, network.parameters);
  if (!problems.empty()) refuse_as_damaged(file, join(problems, 2));
  return {std::move(info), std::move(network)};
}

}  // namespace boxwright
