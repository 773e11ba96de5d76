#pragma once

#include <optional>

#include "data/holdout.h"
#include "data/source.h"

namespace boxwright {

struct TrainingData {
  Task task = Task::detection;
  std::vector<std::string> folders;
  std::vector<Class> classes;
  Images train;
  Images val;
  Holdout holdout;
  bool has_own_ids = false;
  Settings identity;  // Figures and hashes that change if anything that training sees does.
};

// No image of the result's `train` is in `val` or in the data set's test split, even as a copy.
TrainingData read_training_data(const Source& source, const DataOptions& options);

// The named split, or else the validation split, or else all that there is. Given a model's
// holdout, it finds the images that were held out of that model's training.
Images take_evaluation_images(Dataset& dataset, const std::optional<std::string>& split,
                              const Holdout& holdout = {});

// Keeps the first of each `every` images.
void thin_out(Images& images, int every);

// Says so if the model trained on some of the images. Returns whether it did on most.
bool warn_of_known_images(const Images& images, const Holdout& holdout, std::string_view model);

}  // namespace boxwright
