#pragma once

// Telling images apart by their files' content.

#include "data/dataset.h"

namespace boxwright {

// What a model remembers of its training images.
struct Holdout {
  double share = 0;                 // Of the images, held out for validation; 0 if none were.
  std::vector<uint64_t> witnesses;  // Content hashes of a few that it trained on.
};

std::vector<uint64_t> witnesses_of(const Images& train);
bool has_witness(const Images& images, const Holdout& holdout);

// Removes and returns about a share of the images. Whether it takes one depends on that one alone.
Images take_held_out(Images& images, double share);

// Removes and returns the images whose files have a copy among the others'.
Images take_copies(Images& images, const Images& others);

}  // namespace boxwright
