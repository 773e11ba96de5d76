#pragma once

namespace boxwright {

// From here on, SIGINT, SIGTERM and SIGUSR1 only ask for a stop. A second SIGINT ends the process
// at once.
void catch_stop_signals();
bool stop_is_requested();

}  // namespace boxwright
