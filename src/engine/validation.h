#pragma once

#include "engine/events.h"
#include "engine/model_file.h"
#include "engine/runtime.h"

namespace boxwright {

// A model's figures, mistakes and losses, from one pass over the images that the ranks share. Empty
// if a stop was requested meanwhile.
std::optional<EvaluationEvent> validate(const TrainedModel& model, const Images& images,
                                        const Runtime& runtime, bool with_voc);

}  // namespace boxwright
