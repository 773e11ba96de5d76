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

  // Whether a rounding error in its arguments can change its results altogether.
  bool is_choice() const;
};

// Our operations that have ONNX forms of their own.
constexpr std::string_view kNmsName = "boxwright::nms";
constexpr std::string_view kRoiAlignName = "boxwright::roi_align";
constexpr std::string_view kRowsName = "boxwright::rows_to_run";

inline ops::Suppression suppression_in(const Call& nms) {
  const auto& given = nms.arguments;
  return {given[2].toDouble(), given[3].toDouble(), given[4].toInt(), given[5].toDouble(),
          given[6].toInt()};
}

// Shows `receive` each outermost call that `work` makes on this thread, before `work` sees its
// results. An operation of ours appears as the calls that it makes in turn, unless it has an ONNX
// form of its own. LibTorch drops what `receive` throws.
void observe(const std::function<void()>& work, const std::function<void(Call)>& receive);

// The tensors in a value, which may be one, a list of them, or anything else.
std::vector<at::Tensor> tensors_in(const c10::IValue& value);

}  // namespace boxwright::exporting
