#pragma once

#include "comm/ranks.h"
#include "engine/predictor.h"
#include "metrics/evaluation.h"

namespace boxwright {

// This rank's images, among so many. They make the same batches as in one process, since a batch
// can affect rounding.
comm::Share images_to_predict(size_t count);
std::vector<Prediction> predict_share(const Predictor& predictor, const Images& images,
                                      int threads);
// From each rank's share to all of them, in every rank.
std::vector<Prediction> all_ranks_predictions(std::vector<Prediction> own);

// The images' labels must index the model's classes.
Evaluation evaluate(const ModelInfo& info, const Images& images,
                    std::span<const Prediction> predictions);

}  // namespace boxwright
