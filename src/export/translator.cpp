#include "export/translator.h"

#include "core/error.h"

namespace boxwright::exporting {

void Translator::bind(const at::Tensor& tensor, const Value& value) {
  variables_[tensor.unsafeGetTensorImpl()] = value;
}

bool Translator::is_variable(const at::Tensor& tensor) const {
  return variables_.contains(tensor.unsafeGetTensorImpl());
}

Value Translator::operator()(const c10::IValue& tensor) {
  const auto found = variables_.find(tensor.toTensor().unsafeGetTensorImpl());
  if (found != variables_.end()) return found->second;
  // Weights that several levels share are stored once.
  auto& [kept, value] = constants_[tensor.toTensor().unsafeGetTensorImpl()];
  if (!kept.defined())
    std::tie(kept, value) = std::pair(tensor.toTensor(), graph.constant(tensor.toTensor()));
  return value;
}

Value Translator::operator()(const c10::IValue& operand, at::ScalarType type) {
  if (!operand.isTensor()) return graph.scalar(operand.toScalar(), type);
  const at::Tensor& tensor = operand.toTensor();
  if (!is_variable(tensor)) return graph.constant(tensor.to(type));
  return tensor.scalar_type() == type ? (*this)(operand) : graph.cast((*this)(operand), type);
}

void Translator::translate(std::span<const Call> calls) {
  const auto varies = [this](const c10::IValue& argument) {
    return std::ranges::any_of(tensors_in(argument),
                               [this](const at::Tensor& tensor) { return is_variable(tensor); });
  };
  for (const Call& call : calls) {
    if (std::ranges::none_of(call.arguments, varies)) continue;
    const auto rule = all_rules().find(call.name);
    const Values values = rule != all_rules().end() ? rule->second(*this, call) : Values();
    if (values.empty()) {
      throw Failure("This model cannot be exported: its use of {} has no ONNX form.", call.name);
    }
    for (size_t i = 0; i < values.size(); ++i) bind(call.results.at(i), values[i]);
  }
}

}  // namespace boxwright::exporting
