#include "comm/transport.h"
#include "core/error.h"

namespace boxwright::comm::mpi {
namespace {

[[noreturn]] void refuse() {
  throw InputError("This build has no MPI. Run one process, or build with BOXWRIGHT_MPI=ON.");
}

}  // namespace

World start() { refuse(); }
void finish() { refuse(); }
void abort(int /*status*/) { refuse(); }
Poll start_sum(const at::Tensor& /*values*/) { refuse(); }
Poll start_gather(const at::Tensor& /*bytes*/, std::span<const int64_t> /*lengths*/) { refuse(); }
Poll start_roll_call() { refuse(); }

}  // namespace boxwright::comm::mpi
