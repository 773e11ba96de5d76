#pragma once

#include "tfod/pipeline.h"

namespace boxwright::tfod {

// Applies a dotted path, or one of the API's short keys. False if the key is neither.
bool edit(Pipeline& pipeline, const Setting& setting);

// The field of a schedule that holds its base rate.
std::string base_rate_of(const Node& schedule);

}  // namespace boxwright::tfod
