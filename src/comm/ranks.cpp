#include "comm/ranks.h"

#include <sched.h>
#include <unistd.h>

#include <thread>

#include "comm/transport.h"
#include "core/companions.h"
#include "core/environment.h"
#include "core/error.h"
#include "core/log.h"
#include "core/stopwatch.h"
#include "core/text.h"

namespace boxwright::comm {
namespace {

Place own_place;
bool has_joined = false;
double timeout = kUsualTimeout;

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string allowed_cores() {
  cpu_set_t cores{};
  ::sched_getaffinity(0, sizeof cores, &cores);
  const auto bytes = std::bit_cast<std::array<char, sizeof cores>>(cores);
  return {bytes.begin(), bytes.end()};
}

// Most waits are far shorter than a sleep. Yielding lets a loader on the same core use them.
bool is_done_within(double seconds, const Poll& is_done) {
  constexpr double kLongWait = 0.2;
  for (const Stopwatch waited; !is_done();) {
    if (waited.seconds() > seconds) return false;
    if (waited.seconds() < kLongWait) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
  return true;
}

}  // namespace

const Place& place() { return own_place; }

void join() {
  if (has_joined || ranks_launched() <= 1) return;
  const mpi::World world = mpi::start();
  has_joined = true;
  own_place = {world.rank, world.ranks};
  if (world.ranks != ranks_launched()) {
    throw InputError(
        "{} processes were started, but MPI joins {}. Use `srun --mpi=pmix`, or this mpirun: {}",
        ranks_launched(), world.ranks, program_named("mpirun"));
  }
  if (!is_first()) mute_notes();
  const std::vector<std::string> hosts = gather(host_name());
  own_place.local_rank = std::count(hosts.begin(), hosts.begin() + world.rank, hosts[world.rank]);
  const std::vector<std::string> seats = gather(host_name() + allowed_cores());
  own_place.core_sharers = std::ranges::count(seats, seats[world.rank]);
}

void leave() {
  if (std::exchange(has_joined, false)) mpi::finish();
}

void fail(std::string_view message, int status, const std::function<void(std::string_view)>& show) {
  constexpr double kSecondsForOthersToFail = 2;
  if (!has_joined || is_done_within(kSecondsForOthersToFail, mpi::start_roll_call())) {
    if (is_first()) show(message);
    leave();
    return;
  }
  show(is_first() ? std::string(message)
                  : formatted("Rank {} of {}, on {}: {}", own_place.rank, own_place.ranks,
                              host_name(), message));
  mpi::abort(status);
}

void wait_until(const std::function<bool()>& is_done) {
  if (is_done_within(timeout, is_done)) return;
  throw Failure(
      "Another rank has not answered for {} seconds (runtime.timeout). Check its machine and the "
      "network. The same command resumes a run from its last checkpoint.",
      timeout);
}

void set_timeout(double seconds) { timeout = seconds; }

std::vector<std::string> gather(std::string_view own) {
  if (is_alone()) return {std::string(own)};
  const at::Tensor counts = at::zeros({own_place.ranks}, at::kLong);
  const std::span lengths(counts.data_ptr<int64_t>(), own_place.ranks);
  lengths[own_place.rank] = std::ssize(own);
  wait_until(mpi::start_sum(counts));

  const at::Tensor bytes = at::empty({counts.sum().item<int64_t>()}, at::kByte);
  const std::vector<at::Tensor> parts = bytes.split_with_sizes({lengths.data(), lengths.size()});
  std::ranges::copy(own, static_cast<char*>(parts[own_place.rank].data_ptr()));
  wait_until(mpi::start_gather(bytes, lengths));
  std::vector<std::string> all;
  all.reserve(parts.size());
  for (const at::Tensor& part : parts)
    all.emplace_back(std::string_view(static_cast<const char*>(part.data_ptr()), part.nbytes()));
  return all;
}

std::string from_first(std::string_view own) { return std::move(gather(is_first() ? own : "")[0]); }

bool any(bool own) { return std::ranges::count(gather(own ? "y" : ""), "y") > 0; }

void barrier() { gather(""); }

Share share_of(size_t count) {
  const auto start = [&](size_t rank) { return count * rank / own_place.ranks; };
  return {start(own_place.rank), start(own_place.rank + 1) - start(own_place.rank)};
}

}  // namespace boxwright::comm
