#pragma once

#include <ATen/ATen.h>

#include <string>
#include <vector>

#include "core/random.h"

namespace boxwright {

enum class Role : uint8_t {
  weight,     // Learnt, with weight decay.
  offset,     // A bias or a normalisation's scale: learnt, without decay.
  statistic,  // Measured during training.
};

struct Parameter {
  std::string name;  // Dotted. A backbone's are timm's, after "backbone.".
  at::Tensor tensor;
  Role role = Role::weight;
};

using Parameters = std::vector<Parameter>;

// Makes a network's parameters under a prefix. Starting values depend on the seed and the name
// alone, so a change to one part of a network leaves the rest as it was.
class Scope {
 public:
  Scope(Parameters& parameters, uint64_t seed) : parameters_(&parameters), random_(seed) {}

  Scope operator/(std::string_view name) const;
  Scope operator/(size_t index) const { return *this / std::to_string(index); }

  // Uniform within gain / sqrt(inputs) of zero. A convolution's weights lie channels last.
  at::Tensor weight(at::IntArrayRef shape, double gain = 1) const;
  at::Tensor constant(std::string_view name, int64_t count, double value, Role role) const;

 private:
  at::Tensor add(std::string_view name, const at::Tensor& tensor, Role role) const;

  Parameters* parameters_;
  Random random_;
  std::string prefix_;
};

}  // namespace boxwright
