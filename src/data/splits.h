#pragma once

#include <optional>

#include "config/schema.h"
#include "data/holdout.h"
#include "data/source.h"

namespace boxwright {

struct DataOptions {
  std::string path;
  std::string val;
  std::string format = "auto";
  double holdout = 0.2;
  int cache_mb = 2048;

  void describe(Schema& schema);
};

struct TrainingData {
  Task task = Task::detection;
  std::vector<std::string> folders;
  std::vector<Class> classes;
  Images train;
  Images val;
  Holdout holdout;
};

// No image of the result's `train` is in `val` or in the data set's test split, even as a copy.
TrainingData read_training_data(const Source& source, const DataOptions& options);

// The named split, or else the validation split, or else all that there is. Given a model's
// holdout, it leaves out or refuses what that model trained on, unless the split is named.
Images take_evaluation_images(Dataset& dataset, const std::optional<std::string>& split,
                              const Holdout& holdout = {});

}  // namespace boxwright
