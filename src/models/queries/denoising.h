#pragma once

#include "models/queries/decoder.h"

namespace boxwright {

struct DenoisingOptions {
  int pairs = 100;
  double label_noise = 0.25;
  double box_noise = 1;

  void describe(Schema& schema);
};

// Zhang et al., "DINO": extra queries that start from the objects themselves. One of each pair is
// shaken a little, and must find its object; the other is shaken more, and must find none. An
// image has as many whole groups of its objects as fit, whatever the other images hold.
struct Denoising {
  // `boxes` are the objects', as shares of the input. `embeddings` has a row for each class.
  Denoising(const DenoisingOptions& options, const Batch& batch, const at::Tensor& boxes,
            const at::Tensor& embeddings, int64_t ordinary_queries);

  at::Tensor objects;     // [B, pairs]: each pair's row of the truth, or -1 if it is spare.
  Queries queries;        // The first of every pair, and then the second.
  at::Tensor extras_see;  // The ordinary queries, and their own group.
};

}  // namespace boxwright
