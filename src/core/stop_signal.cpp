#include "core/stop_signal.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace boxwright {
namespace {

std::atomic<bool> is_requested = false;

}  // namespace

void catch_stop_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) {
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) { is_requested = true; };
    action.sa_flags = static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));
    ::sigaction(signal, &action, nullptr);
  }
}

bool stop_is_requested() { return is_requested; }

}  // namespace boxwright
