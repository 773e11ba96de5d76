#pragma once

#include "core/json.h"
#include "data/dataset.h"
#include "data/problems.h"

namespace boxwright {

// What `data check` prints.
Json data_report(const Dataset& dataset, std::span<const Problem> problems);
std::string format_data_report(const Json& report);

}  // namespace boxwright
