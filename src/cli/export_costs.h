#pragma once

#include "data/splits.h"
#include "engine/model_file.h"

namespace boxwright::cli {

// Whether its weights were pruned or clustered.
bool is_compressed(const TrainedModel& model);

struct NamedExport {
  std::string name;
  std::string bytes;
};

// A row for each, with its size, its latency and, given data, its score on the validation images.
std::string compare_exports(std::span<const NamedExport> exports,
                            const std::optional<TrainingData>& data, int threads);

}  // namespace boxwright::cli
