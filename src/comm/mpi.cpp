#include <mpi.h>

#include <deque>

#include "comm/transport.h"
#include "core/error.h"

// MPI's default handler ends the whole job on an error, so no call's result is checked.
namespace boxwright::comm::mpi {
namespace {

MPI_Comm roll = MPI_COMM_NULL;

struct Transfer {
  at::Tensor buffer;
  std::vector<int> lengths;
  std::vector<int> starts;
  MPI_Request request = MPI_REQUEST_NULL;
};

// MPI writes to a transfer until it is done, even if an error has made its owner lose interest.
std::shared_ptr<Transfer> new_transfer(const at::Tensor& buffer) {
  static std::deque<std::shared_ptr<Transfer>> open;
  std::erase_if(open, [](const auto& one) { return one->request == MPI_REQUEST_NULL; });
  return open.emplace_back(std::make_shared<Transfer>(buffer));
}

Poll poll_of(std::shared_ptr<Transfer> transfer) {
  return [transfer = std::move(transfer)] {
    int is_done = 0;
    MPI_Test(&transfer->request, &is_done, MPI_STATUS_IGNORE);
    return is_done != 0;
  };
}

int as_count(int64_t count) {
  if (count > INT_MAX) throw Failure("A message between ranks is over MPI's limit of 2 GB.");
  return static_cast<int>(count);
}

MPI_Datatype type_of(const at::Tensor& values) {
  if (values.scalar_type() == at::kLong) return MPI_INT64_T;
  if (values.scalar_type() == at::kDouble) return MPI_DOUBLE;
  TORCH_CHECK(values.scalar_type() == at::kFloat, "ranks cannot add up ", values.scalar_type());
  return MPI_FLOAT;
}

}  // namespace

World start() {
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_dup(MPI_COMM_WORLD, &roll);
  World world;
  MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world.ranks);
  return world;
}

void finish() { MPI_Finalize(); }

void abort(int status) {
  MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

Poll start_sum(const at::Tensor& values) {
  const auto transfer = new_transfer(values);
  MPI_Iallreduce(MPI_IN_PLACE, values.data_ptr(), as_count(values.numel()), type_of(values),
                 MPI_SUM, MPI_COMM_WORLD, &transfer->request);
  return poll_of(transfer);
}

Poll start_gather(const at::Tensor& bytes, std::span<const int64_t> lengths) {
  const auto transfer = new_transfer(bytes);
  for (int64_t start = 0; const int64_t length : lengths) {
    transfer->starts.push_back(as_count(start));
    transfer->lengths.push_back(as_count(length));
    start += length;
  }
  MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, bytes.data_ptr(), transfer->lengths.data(),
                  transfer->starts.data(), MPI_BYTE, MPI_COMM_WORLD, &transfer->request);
  return poll_of(transfer);
}

Poll start_roll_call() {
  const auto transfer = new_transfer({});
  MPI_Ibarrier(roll, &transfer->request);
  return poll_of(transfer);
}

}  // namespace boxwright::comm::mpi
