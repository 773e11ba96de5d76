#pragma once

#include "engine/predictor.h"
#include "metrics/evaluation.h"

namespace boxwright {

std::vector<Prediction> predict_all(const Predictor& predictor, const Images& images, int threads);

// The images' labels must index the model's classes.
Evaluation evaluate(const ModelInfo& info, const Images& images,
                    std::span<const Prediction> predictions);

}  // namespace boxwright
