#pragma once

#include "engine/predictor.h"
#include "metrics/evaluation.h"

namespace boxwright {

// The images' labels must index the predictor's classes.
Evaluation evaluate(const Predictor& predictor, const Images& images, int threads);

}  // namespace boxwright
