#pragma once

#include "data/canvas.h"
#include "data/splits.h"
#include "models/presets.h"
#include "weights/safetensors.h"

namespace boxwright {

constexpr const char* kModelFileName = "model.safetensors";
constexpr double kFallbackThreshold = 0.5;  // For a model that found nothing in validation.

// What a trained network needs beside its weights, in order to be used alone.
struct ModelInfo {
  ModelOptions options;
  std::vector<Class> classes;
  Canvas canvas;
  std::optional<double> threshold;  // The score with the best F1 in validation.
  Holdout holdout;

  Task task() const { return options.task(); }
};

struct TrainedModel {
  ModelInfo info;
  Network network;
};

// How a model file and an export both store it.
using Metadata = std::map<std::string, std::string>;
Metadata to_metadata(const ModelInfo& info);
bool is_model(const Metadata& metadata);
ModelInfo read_model_info(Metadata metadata, const fs::path& file);

void save_model(const fs::path& file, const TrainedModel& model);

// Takes a run folder or a model file.
TrainedModel load_model(const fs::path& run);
TrainedModel load_model(const TensorFile& contents, const fs::path& file);

}  // namespace boxwright
