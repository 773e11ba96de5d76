#pragma once

// Collectives of tensors: through MPI on the CPU, and through NCCL on GPUs.

#include <ATen/ATen.h>

#include <functional>

namespace boxwright::comm {

// Makes a contiguous tensor the sum of all ranks', in place and in the background.
class Sum {
 public:
  explicit Sum(const at::Tensor& values);

  // MPI moves data only while it is being called.
  void nudge() const;
  // From here on the tensor may be read. For a GPU, the host does not wait.
  void finish() const;

 private:
  std::function<bool()> poll_;
  std::function<void()> follow_;
};

// In place. The tensor may have any layout.
void copy_from_first(const at::Tensor& tensor);

// While one lives, all ranks work through a batch in step, each on its share of the images.
// Outside one, as in validation, a rank's batches are its own.
class Together {
 public:
  explicit Together(bool shares_norms);
  ~Together();
  Together(const Together&) = delete;
  Together& operator=(const Together&) = delete;
};

// The sum over the whole batch of what this rank has for its share. Gradients pass through it.
// A loss divides by such totals, so that the ranks' losses, and their gradients, add up.
at::Tensor total(const at::Tensor& own);

// Whether batch normalisation is to take its statistics from the whole batch.
bool norms_are_shared();

}  // namespace boxwright::comm
