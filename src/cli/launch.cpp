#include "cli/launch.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "core/companions.h"
#include "core/error.h"
#include "core/stop_signal.h"
#include "core/text.h"
#include "device/gpu.h"

namespace boxwright::cli {
namespace {

pid_t spawn(std::vector<std::string> words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  const pid_t child = ::fork();
  if (child < 0) throw Failure("Cannot start {}: too many processes.", words[0]);
  if (child > 0) return child;
  // Ctrl-C must reach this process alone: mpirun would kill the ranks before they had saved.
  ::setsid();
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  ::execv(pointers[0], pointers.data());
  ::_exit(kFailure);
}

}  // namespace

void require_gpus(int count) {
  if (count > gpu::count()) {
    throw InputError(
        "--gpus is {}. {}", count,
        gpu::count() == 0 ? gpu::why_none() : formatted("This machine has only {}.", gpu::count()));
  }
}

ExitStatus launch_ranks(int ranks, std::span<const std::string> arguments) {
  const std::optional<fs::path> mpirun = find_companion("mpirun");
  if (!mpirun) throw Failure("This installation has no mpirun. Build it with BOXWRIGHT_MPI=ON.");
  if (std::ranges::count(arguments, ":") > 0)
    throw InputError("mpirun would take the argument ':' for its own. Write it as ./: instead.");
  // They talk through memory alone, and divide the cores themselves. In a container, root is the
  // usual user.
  constexpr std::string_view kFlags =
      "--mca pml ob1 --mca btl self,sm --bind-to none --oversubscribe --allow-run-as-root "
      "--stdin none";
  std::vector<std::string> words{*mpirun, "-np", std::to_string(ranks)};
  for (const std::string_view flag : split(kFlags, " ")) words.emplace_back(flag);
  words.push_back(fs::read_symlink("/proc/self/exe"));
  words.insert(words.end(), arguments.begin(), arguments.end());
  catch_stop_signals();
  const pid_t child = spawn(std::move(words));
  int status = 0;
  for (bool has_asked = false; ::waitpid(child, &status, WNOHANG) == 0;) {
    // Of the signals that ask for a stop, this is the one that mpirun only hands on.
    if (stop_is_requested() && !std::exchange(has_asked, true)) ::kill(child, SIGUSR1);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (WIFEXITED(status) && WEXITSTATUS(status) <= kBadInput)
    return static_cast<ExitStatus>(WEXITSTATUS(status));
  throw Failure(
      "A rank died, so all were ended. The same command resumes a run from its last checkpoint.");
}

}  // namespace boxwright::cli
