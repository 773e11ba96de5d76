#pragma once

#include <optional>

#include "config/schema.h"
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
  std::vector<Class> classes;
  Images train;
  Images val;
  // Content hashes of a few training images, if `val` was held out. By these, evaluation tells the
  // training set, of which only that part may be scored, from new data, which is scored whole.
  std::vector<uint64_t> witnesses;
};

// No image of the result's `train` is in `val` or in the data set's test split, even as a copy.
TrainingData read_training_data(const Source& source, const DataOptions& options);

// How a model's validation images were held out. Empty for a model that had a validation split.
struct Holdout {
  double share = 0;
  std::vector<uint64_t> witnesses;
};

// The named split, or else the validation split, or else all that there is.
Images take_evaluation_images(Dataset& dataset, const std::optional<std::string>& split,
                              const Holdout& holdout);

}  // namespace boxwright
