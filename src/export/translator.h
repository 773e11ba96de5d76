#pragma once

#include <span>
#include <unordered_map>

#include "export/graph.h"
#include "export/recorder.h"

namespace boxwright::exporting {

// Turns recorded calls into nodes. Whatever does not depend on a bound tensor becomes a constant.
// The first dimension of all that does is the batch, and may have any length.
class Translator {
 public:
  explicit Translator(Graph& target) : graph(target) {}

  void bind(const at::Tensor& tensor, const Value& value);
  // Throws, naming it, at an operation that has no rule.
  void translate(std::span<const Call> calls);

  bool is_variable(const at::Tensor& tensor) const;
  Value operator()(const c10::IValue& tensor);
  // A tensor or a number, as that type.
  Value operator()(const c10::IValue& operand, at::ScalarType type);

  Graph& graph;

 private:
  std::unordered_map<const c10::TensorImpl*, Value> variables_;
  // Each with its tensor, so that no other can take the address.
  std::unordered_map<const c10::TensorImpl*, std::pair<at::Tensor, Value>> constants_;
};

// Gives a value for each of the call's results, or none if it cannot express these arguments.
using Rule = std::function<Values(Translator&, const Call&)>;

const std::map<std::string, Rule>& all_rules();
Values translate_nms(Translator& of, const Call& call);
Values translate_rows(Translator& of, const Call& call);
Values translate_roi_align(Translator& of, const Call& call);

}  // namespace boxwright::exporting
