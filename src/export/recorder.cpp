#include "export/recorder.h"

#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

namespace boxwright::exporting {
namespace {

// LibTorch's callbacks are plain functions, which can carry no state.
thread_local const std::function<void(Call)>* receiver = nullptr;
thread_local bool is_inside_a_call = false;

struct Started : at::ObserverContext {
  Call call;
};

std::unique_ptr<at::ObserverContext> on_entry(const at::RecordFunction& function) {
  const std::string_view name = function.name();
  const bool has_own_form = name == kNmsName || name == kRoiAlignName || name == kRowsName;
  if (is_inside_a_call || (name.starts_with("boxwright::") && !has_own_form)) return nullptr;
  is_inside_a_call = true;
  auto started = std::make_unique<Started>();
  started->call = {std::string(name),
                   std::vector(function.inputs().begin(), function.inputs().end())};
  return started;
}

void on_exit(const at::RecordFunction& function, at::ObserverContext* context) {
  auto* started = dynamic_cast<Started*>(context);
  if (started == nullptr) return;
  const auto leave = c10::make_scope_exit([] { is_inside_a_call = false; });
  for (const c10::IValue& output : function.outputs())
    std::ranges::copy(tensors_in(output), std::back_inserter(started->call.results));
  (*receiver)(std::move(started->call));
}

}  // namespace

bool Call::is_choice() const {
  return name == kNmsName || name == "aten::sort" || name == "aten::ge";
}

void observe(const std::function<void()>& work, const std::function<void(Call)>& receive) {
  receiver = &receive;
  const at::CallbackHandle handle =
      at::addThreadLocalCallback(at::RecordFunctionCallback(on_entry, on_exit)
                                     .needsInputs(true)
                                     .needsOutputs(true)
                                     .scopes({at::RecordScope::FUNCTION}));
  const auto stop = c10::make_scope_exit([handle] {
    at::removeCallback(handle);
    receiver = nullptr;
  });
  work();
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
