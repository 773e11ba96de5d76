#pragma once

#include <functional>

#include "engine/predictor.h"

namespace boxwright {

constexpr size_t kPredictionBatch = 4;

// How threads share the work. Whole batches on threads of their own never wait for each other, so
// threads share a batch only where there are too few to go round.
struct Crew {
  int workers = 1;
  int threads_each = 1;

  static Crew for_files(std::span<const std::string> files, int threads);
};

struct Receivers {
  // On any thread, while a readable subject still has its pixels. It may be empty.
  std::function<void(Subject&)> with_pixels;
  // On the caller's thread.
  std::function<void(Subject&)> in_order;
};

// Streams images, and the frames of videos, through the predictor in bounded memory.
void predict_files(const Predictor& predictor, std::span<const std::string> files, Crew crew,
                   const Receivers& receivers);

}  // namespace boxwright
