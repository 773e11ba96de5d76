#pragma once

// Telling images apart by their files' content.

#include <span>
#include "data/dataset.h"

namespace boxwright {

// What a model remembers of its training images.
struct Holdout {
  double share = 0;                 // Of the images, held out for validation; 0 if none were.
  std::vector<uint64_t> witnesses;  // The lowest content hashes of those it trained on, sorted.

  void add_witnesses(std::span<const uint64_t> hashes);
  // How many of the images the model is known to have trained on.
  size_t count_known(const Images& images) const;
};

std::vector<uint64_t> content_hashes(const Images& images);

// Removes and returns about a share of the images. Whether it takes one depends on that one alone.
Images take_held_out(Images& images, double share);

// Removes and returns the images whose files have a copy among the others'.
Images take_copies(Images& images, const Images& others);

}  // namespace boxwright
