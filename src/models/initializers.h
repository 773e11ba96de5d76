#pragma once

#include "models/parameters.h"

namespace boxwright {

// Gives parameters other starting values, as the clauses of `train.initializers` say. The first
// that matches a parameter counts.
void initialize(const Parameters& parameters, const std::vector<std::string>& clauses,
                uint64_t seed);

}  // namespace boxwright
