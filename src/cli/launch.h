#pragma once

#include <span>

#include "cli/commands.h"

namespace boxwright::cli {

// Runs this program with these arguments under mpirun, and passes on a request to stop.
ExitStatus launch_ranks(int ranks, std::span<const std::string> arguments);

}  // namespace boxwright::cli
