#pragma once

#include "core/json.h"
#include "metrics/evaluation.h"

namespace boxwright {

Json to_json(const Evaluation& evaluation);

}  // namespace boxwright
