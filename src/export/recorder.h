#pragma once

#include <ATen/core/ivalue.h>

#include <functional>
#include <map>
#include <string>
#include <vector>
#include "ops/nms.h"

namespace boxwright::exporting {

// One call through LibTorch's dispatcher. It keeps its tensors alive, so that an address names one.
struct Call {
  std::string name;  // "aten::conv2d"
  std::vector<c10::IValue> arguments;
  std::vector<at::Tensor> results;
};

constexpr std::string_view kNmsName = "boxwright::nms";

inline ops::Suppression suppression_in(const Call& nms) {
  const auto& given = nms.arguments;
  return {given[2].toDouble(), given[3].toDouble(), given[4].toInt(), given[5].toDouble()};
}

// The outermost calls that `work` makes on this thread. An operation of ours is recorded as the
// calls that it makes in turn, unless it has an ONNX form of its own.
std::vector<Call> record(const std::function<void()>& work);

// The tensors in a value, which may be one, a list of them, or anything else.
std::vector<at::Tensor> tensors_in(const c10::IValue& value);

}  // namespace boxwright::exporting
