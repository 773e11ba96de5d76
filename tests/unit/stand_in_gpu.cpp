#include "stand_in_gpu.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <set>

namespace boxwright::stand_in {
namespace {

using Stack = torch::jit::Stack;

struct Recording {
  std::vector<std::function<void()>> calls;
  std::map<void*, std::pair<at::Tensor, at::Tensor>> bytes_before;
};

thread_local Recording* recording = nullptr;
size_t largest_tensor = SIZE_MAX;

at::Tensor sharing_memory(const at::Tensor& tensor, at::Device device) {
  const c10::InferenceMode likewise(tensor.is_inference());
  const auto release = [](void* owner) { delete static_cast<c10::Storage*>(owner); };
  const c10::Storage& memory = tensor.storage();
  c10::Storage same({}, memory.nbytes(),
                    {memory.mutable_data(), new c10::Storage(memory), release, device});
  // A parameter can move only to the kernels of an accelerator, such as an HPU. The device itself
  // is none, or autograd would want its driver.
  at::Tensor result = at::detail::make_tensor<c10::TensorImpl>(
      std::move(same),
      c10::DispatchKeySet(device.is_cpu() ? c10::DispatchKey::CPU : c10::DispatchKey::HPU),
      tensor.dtype());
  result.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                      tensor.storage_offset());
  return result;
}

c10::IValue mapped(const c10::IValue& value,
                   const std::function<at::Tensor(const at::Tensor&)>& map) {
  if (value.isTensor()) return value.toTensor().defined() ? map(value.toTensor()) : value;
  if (value.isDevice()) return at::Device(at::kCPU);
  if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
  c10::impl::GenericList list = value.toList().copy();
  for (size_t i = 0; i < list.size(); ++i) list.set(i, mapped(list.get(i), map));
  return list;
}

std::vector<at::Tensor> tensors_in(const Stack& values) {
  std::vector<at::Tensor> all;
  for (const c10::IValue& value : values)
    mapped(value, [&](const at::Tensor& tensor) { return all.emplace_back(tensor); });
  return all;
}

// A recording runs nothing, so what this one changes is put back at its end.
void keep_bytes_of(const at::Tensor& tensor) {
  if (recording->bytes_before.contains(tensor.storage().mutable_data())) return;
  const at::Tensor bytes = at::empty({0}, at::kByte).set_(tensor.storage());
  recording->bytes_before[tensor.storage().mutable_data()] = {bytes, bytes.clone()};
}

void check_recordable(const std::string& name) {
  static const std::set<std::string> waits_for_the_device{"aten::_local_scalar_dense",
                                                          "aten::nonzero",
                                                          "aten::masked_select",
                                                          "aten::equal",
                                                          "aten::_index_put_impl_",
                                                          "aten::repeat_interleave",
                                                          "aten::bincount",
                                                          "aten::_unique2"};
  TORCH_CHECK(!waits_for_the_device.contains(name), name, " cannot be in a graph");
}

void run_on_cpu(const c10::OperatorHandle& op, Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const Stack given = torch::jit::pop(*stack, schema.arguments().size());
  const bool is_a_copy = schema.name() == "aten::copy_";
  Stack arguments;
  for (size_t i = 0; i < given.size(); ++i) {
    arguments.push_back(mapped(given[i], [&](const at::Tensor& tensor) {
      if (!tensor.is_cpu()) {
        const bool is_to_be_resized = schema.arguments()[i].is_out() && tensor.numel() == 0;
        return is_to_be_resized ? at::empty({0}, tensor.dtype()) : sharing_memory(tensor, at::kCPU);
      }
      TORCH_CHECK(is_a_copy ? recording == nullptr : tensor.dim() == 0, schema.name(),
                  " got a tensor on the CPU, of ", tensor.sizes());
      return tensor;
    }));
  }
  if (recording != nullptr) {
    check_recordable(schema.name());
    std::ranges::for_each(tensors_in(arguments), keep_bytes_of);
  }
  Stack results = arguments;
  op.callBoxed(results);
  if (recording != nullptr) {
    recording->calls.emplace_back([op, arguments, kept = tensors_in(results)] {
      Stack again = arguments;
      op.callBoxed(again);
      for (size_t i = 0; const at::Tensor& result : tensors_in(again)) kept[i++].copy_(result);
    });
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const c10::IValue result = mapped(results[i], [](const at::Tensor& tensor) {
      TORCH_CHECK_WITH(OutOfMemoryError, tensor.nbytes() <= largest_tensor, "out of memory");
      return sharing_memory(tensor, kDevice);
    });
    const c10::AliasInfo* alias = schema.returns()[i].alias_info();
    const auto written = std::ranges::find_if(schema.arguments(), [&](const c10::Argument& one) {
      return alias != nullptr && alias->isWrite() && one.alias_info() != nullptr &&
             *one.alias_info() == *alias;
    });
    stack->push_back(
        written == schema.arguments().end() ? result : given[written - schema.arguments().begin()]);
    if (stack->back().isTensor() && stack->back().toTensor().defined() &&
        stack->back().toTensor().sizes() != result.toTensor().sizes())
      stack->back().toTensor().unsafeGetTensorImpl()->shallow_copy_from(
          result.toTensor().getIntrusivePtr());
  }
}

const at::Tensor& resize(const at::Tensor& tensor, at::IntArrayRef sizes,
                         std::optional<at::MemoryFormat> layout) {
  if (tensor.sizes() != sizes)
    tensor.unsafeGetTensorImpl()->shallow_copy_from(
        at::empty(sizes, tensor.options(), layout).getIntrusivePtr());
  return tensor;  // NOLINT(bugprone-return-const-ref-from-parameter): the dispatcher's signature.
}

struct Guard : c10::impl::NoOpDeviceGuardImpl<at::kIPU> {
  at::Device getDevice() const override { return kDevice; }
  at::Device exchangeDevice(at::Device /*device*/) const override { return kDevice; }
  c10::Stream getStream(at::Device /*device*/) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, kDevice);
  }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  c10::Stream getStreamFromGlobalPool(at::Device device, bool /*is_urgent*/) const override {
    return getStream(device);
  }
};

C10_REGISTER_GUARD_IMPL(IPU, Guard)

TORCH_LIBRARY_IMPL(_, IPU, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<run_on_cpu>());
}

TORCH_LIBRARY_IMPL(_, HPU, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<run_on_cpu>());
}

// LibTorch would take these apart in ways that only a real device can follow.
TORCH_LIBRARY_IMPL(aten, HPU, library) {
  for (const char* name : {"copy_", "convolution", "convolution_backward"})
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<run_on_cpu>());
  library.impl("resize_", resize);
}

}  // namespace

gpu::Replay record(const std::function<void()>& work) {
  const auto made = std::make_shared<Recording>();
  recording = made.get();
  const auto stop = c10::make_scope_exit([&] {
    recording = nullptr;
    for (const auto& [address, bytes] : std::exchange(made->bytes_before, {}))
      bytes.first.copy_(bytes.second);
  });
  work();
  return [made] {
    for (const auto& call : made->calls) call();
  };
}

MemoryLimit::MemoryLimit(size_t bytes) { largest_tensor = bytes; }
MemoryLimit::~MemoryLimit() { largest_tensor = SIZE_MAX; }

}  // namespace boxwright::stand_in
