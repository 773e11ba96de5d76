#pragma once

#include <ATen/ATen.h>

#include <string>
#include <vector>

#include "core/random.h"
#include "ops/activation.h"
#include "ops/padding.h"

namespace boxwright {

enum class Role : uint8_t {
  weight,     // Learnt, with weight decay.
  offset,     // A bias or a normalisation's scale: learnt, without decay.
  statistic,  // Measured during training.
};

// How a first dimension follows the classes: in groups, such as one for each anchor of a cell, that
// may each start with the background's rows.
struct ClassRows {
  int64_t groups = 0;  // 0 if it does not.
  int64_t backgrounds = 0;
};

struct Parameter {
  std::string name;  // Dotted. A backbone's are timm's, after "backbone.".
  at::Tensor tensor;
  Role role = Role::weight;
  ClassRows class_rows;
};

using Parameters = std::vector<Parameter>;

// Throws, naming the option, if the pattern matches none of the names.
void require_match(const Parameters& parameters, const std::string& pattern,
                   std::string_view option);

// Patterns for the names of parameters that training leaves as they are.
struct Freezing {
  std::vector<std::string> any;
  std::vector<std::string> in_norms;
};

// What the layers of one part of a network have in common.
struct LayerStyle {
  ops::Padding padding = ops::Padding::symmetric;
  double norm_epsilon = 1e-5;
  double norm_momentum = 0.1;
  std::optional<ops::Activation> activation;  // In place of any that follows a normalisation.
};

// Makes a network's parameters under a prefix. Starting values depend on the seed and the name
// alone, so a change to one part of a network leaves the rest as it was.
class Scope {
 public:
  Scope(Parameters& parameters, uint64_t seed, Freezing freezing = {})
      : parameters_(&parameters), random_(seed), freezing_(std::move(freezing)) {}

  Scope operator/(std::string_view name) const;
  Scope operator/(size_t index) const { return *this / std::to_string(index); }

  // The same place, for a normalisation layer or for a layer with an output for each class.
  Scope as_norm() const;
  Scope by_class(ClassRows rows = {1}) const;
  Scope with_norm_epsilon(double epsilon) const;

  bool is_frozen(std::string_view name) const;
  const Parameters& made_so_far() const { return *parameters_; }

  // Uniform within gain / sqrt(inputs) of zero. A convolution's weights lie channels last.
  at::Tensor weight(at::IntArrayRef shape, double gain = 1) const;
  at::Tensor constant(std::string_view name, int64_t count, double value, Role role) const;

  LayerStyle style;

 private:
  at::Tensor add(std::string_view name, const at::Tensor& tensor, Role role) const;

  Parameters* parameters_;
  Random random_;
  std::string prefix_;
  Freezing freezing_;
  ClassRows class_rows_;
};

}  // namespace boxwright
