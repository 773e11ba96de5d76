#pragma once

#include <span>

#include "cli/commands.h"

namespace boxwright::cli {

// Throws unless this machine has so many.
void require_gpus(int count);

// Runs this program with these arguments under mpirun, and passes on a request to stop.
ExitStatus launch_ranks(int ranks, std::span<const std::string> arguments);

}  // namespace boxwright::cli
