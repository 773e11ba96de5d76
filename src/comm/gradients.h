#pragma once

#include "comm/tensors.h"
#include "device/arena.h"

namespace boxwright::comm {

// Adds up the ranks' gradients in buckets, each of which leaves as soon as the backward pass has
// filled it. They leave in one fixed order, whatever a rank's images show.
class GradientSums {
 public:
  // The tensors come in the order of the forward pass.
  explicit GradientSums(const std::vector<at::Tensor>& learnt);
  ~GradientSums();
  GradientSums(const GradientSums&) = delete;
  GradientSums& operator=(const GradientSums&) = delete;

  // Runs the last backward pass of a step, and leaves each tensor with the sum of its gradients.
  void sum_during(const std::function<void()>& backward);

 private:
  struct Bucket {
    std::vector<at::Tensor> learnt;
    Arena arena;
    size_t awaited = 0;
  };

  void arrive(size_t bucket);
  void send(const Bucket& bucket);

  std::vector<Bucket> buckets_;
  std::vector<Sum> sent_;
};

}  // namespace boxwright::comm
