#include "models/parameters.h"

#include <cmath>
#include <span>

#include "core/error.h"
#include "core/text.h"

namespace boxwright {

void require_match(const Parameters& parameters, const std::string& pattern,
                   std::string_view option) {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) {
    if (matches(parameter.name, pattern)) return;
    names.push_back(parameter.name);
  }
  throw InputError(
      "{}: '{}' matches no parameter that it could affect. Their names are like {}; * stands for "
      "any text.",
      option, pattern, nearest_name(pattern, names));
}

Scope Scope::operator/(std::string_view name) const {
  Scope inner = *this;
  (inner.prefix_ += name) += '.';
  return inner;
}

Scope Scope::as_norm() const {
  Scope same = *this;
  std::ranges::copy(freezing_.in_norms, std::back_inserter(same.freezing_.any));
  return same;
}

Scope Scope::by_class(ClassRows rows) const {
  Scope same = *this;
  same.class_rows_ = rows;
  return same;
}

Scope Scope::with_norm_epsilon(double epsilon) const {
  Scope same = *this;
  same.style.norm_epsilon = epsilon;
  return same;
}

bool Scope::is_frozen(std::string_view name) const {
  return std::ranges::any_of(freezing_.any, std::bind_front(matches, prefix_ + std::string(name)));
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
  tensor.set_requires_grad(role != Role::statistic && !is_frozen(name));
  parameters_->push_back({prefix_ + std::string(name), tensor, role, class_rows_});
  return tensor;
}

}  // namespace boxwright
