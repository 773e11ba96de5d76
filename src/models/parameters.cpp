#include "models/parameters.h"

#include <cmath>
#include <span>

namespace boxwright {

Scope Scope::operator/(std::string_view name) const {
  Scope inner = *this;
  (inner.prefix_ += name) += '.';
  return inner;
}

at::Tensor Scope::weight(at::IntArrayRef shape, double gain) const {
  const auto layout =
      shape.size() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
  const at::Tensor tensor = at::empty(shape, at::kFloat, layout);
  const double bound = gain / std::sqrt(c10::multiply_integers(shape.slice(1)));
  Random random = random_.fork(prefix_);
  for (float& value : std::span(tensor.data_ptr<float>(), tensor.numel())) {
    value = static_cast<float>(random.uniform(-bound, bound));
  }
  return add("weight", tensor, Role::weight);
}

at::Tensor Scope::constant(std::string_view name, int64_t count, double value, Role role) const {
  return add(name, at::full({count}, value, at::kFloat), role);
}

at::Tensor Scope::add(std::string_view name, const at::Tensor& tensor, Role role) const {
  tensor.set_requires_grad(role != Role::statistic);
  parameters_->push_back({prefix_ + std::string(name), tensor, role});
  return tensor;
}

}  // namespace boxwright
