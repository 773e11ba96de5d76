#pragma once

// The processes of one job. Every rank must make the same calls in the same order, from its main
// thread. A process that is alone never starts MPI, and gets back what it gives.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace boxwright::comm {

struct Place {
  int rank = 0;
  int ranks = 1;
  int local_rank = 0;    // Among those on this machine.
  int core_sharers = 1;  // Ranks that run on the same cores as this one, itself included.
};

const Place& place();
inline bool is_first() { return place().rank == 0; }
inline bool is_alone() { return place().ranks == 1; }

// Meets the others that mpirun or srun started. From here on, only the first rank's notes are
// shown.
void join();
void leave();

// Shows the message and leaves: once if all ranks are failing, or else with this rank's name, and
// then it ends them all.
void fail(std::string_view message, int status, const std::function<void(std::string_view)>& show);

// Throws once another rank has kept this one waiting for longer than the timeout.
void wait_until(const std::function<bool()>& is_done);
constexpr double kUsualTimeout = 1800;
void set_timeout(double seconds);

// Each rank's, in order.
std::vector<std::string> gather(std::string_view own);
std::string from_first(std::string_view own);
bool any(bool own);
void barrier();

// A stretch of things that the ranks divide, in order and as evenly as they can.
struct Share {
  size_t first = 0;
  size_t count = 0;
};
Share share_of(size_t count);

}  // namespace boxwright::comm
