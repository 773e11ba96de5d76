#pragma once

namespace boxwright {

// The whole of `boxwright`: runs the command line, shows any error, and returns the exit status.
int run_program(int count, char** arguments);

}  // namespace boxwright
