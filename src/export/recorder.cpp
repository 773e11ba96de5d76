#include "export/recorder.h"

#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

namespace boxwright::exporting {
namespace {

// LibTorch's callbacks are plain functions, which can carry no state.
thread_local std::vector<Call> recorded;
thread_local bool is_inside_a_call = false;

struct IsRecorded : at::ObserverContext {};

std::unique_ptr<at::ObserverContext> on_entry(const at::RecordFunction& function) {
  const std::string_view name = function.name();
  if (is_inside_a_call || (name.starts_with("boxwright::") && name != kNmsName)) return nullptr;
  is_inside_a_call = true;
  recorded.push_back(
      {std::string(name), std::vector(function.inputs().begin(), function.inputs().end())});
  return std::make_unique<IsRecorded>();
}

void on_exit(const at::RecordFunction& function, at::ObserverContext* context) {
  if (context == nullptr) return;
  is_inside_a_call = false;
  for (const c10::IValue& output : function.outputs())
    std::ranges::copy(tensors_in(output), std::back_inserter(recorded.back().results));
}

}  // namespace

std::vector<Call> record(const std::function<void()>& work) {
  const at::CallbackHandle handle =
      at::addThreadLocalCallback(at::RecordFunctionCallback(on_entry, on_exit)
                                     .needsInputs(true)
                                     .needsOutputs(true)
                                     .scopes({at::RecordScope::FUNCTION}));
  const auto stop = c10::make_scope_exit([handle] {
    at::removeCallback(handle);
    recorded.clear();
  });
  work();
  return std::exchange(recorded, {});
}

std::vector<at::Tensor> tensors_in(const c10::IValue& value) {
  if (value.isTensor()) return {value.toTensor()};
  std::vector<at::Tensor> tensors;
  if (!value.isList()) return tensors;
  for (const c10::IValue& item : value.toListRef()) {
    if (item.isTensor()) tensors.push_back(item.toTensor());
  }
  return tensors;
}

}  // namespace boxwright::exporting
