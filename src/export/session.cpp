#include "export/session.h"

#include <onnxruntime_cxx_api.h>

#include "core/error.h"

namespace boxwright::exporting {
namespace {

constexpr auto kTypes = std::to_array<std::pair<at::ScalarType, ONNXTensorElementDataType>>(
    {{at::kFloat, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT},
     {at::kByte, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8},
     {at::kBool, ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL},
     {at::kLong, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64}});
using TypePair = decltype(kTypes)::value_type;

at::Tensor to_tensor(Ort::Value& value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  const auto* type = std::ranges::find(kTypes, info.GetElementType(), &TypePair::second);
  TORCH_CHECK(type != kTypes.end(), "an output has the ONNX type ", info.GetElementType());
  return at::from_blob(value.GetTensorMutableRawData(), info.GetShape(), type->first).clone();
}

}  // namespace

struct Session::State {
  Ort::Env environment{ORT_LOGGING_LEVEL_FATAL, "boxwright"};
  Ort::Session session{nullptr};
};

Session::Session(std::string_view bytes, const std::string& name, int threads)
    : state_(std::make_unique<State>()) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads);
  try {
    state_->session = Ort::Session(state_->environment, bytes.data(), bytes.size(), options);
  } catch (const Ort::Exception& error) {
    throw InputError("ONNX Runtime cannot load {}. Export or copy it again. It says: {}", name,
                     error.what());
  }
}

Session::~Session() = default;

Metadata Session::metadata() const {
  const Ort::AllocatorWithDefaultOptions allocator;
  const Ort::ModelMetadata stored = state_->session.GetModelMetadata();
  Metadata metadata;
  for (const auto& key : stored.GetCustomMetadataMapKeysAllocated(allocator))
    metadata[key.get()] = stored.LookupCustomMetadataMapAllocated(key.get(), allocator).get();
  return metadata;
}

NamedTensors Session::run(const at::Tensor& input) const {
  Ort::Session& session = state_->session;
  const auto wanted = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetElementType();
  const at::Tensor dense =
      input.to(std::ranges::find(kTypes, wanted, &TypePair::second)->first).contiguous();
  const Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::IoBinding binding(session);
  binding.BindInput(session.GetInputNames().at(0).c_str(),
                    Ort::Value::CreateTensor(memory, dense.data_ptr(), dense.nbytes(),
                                             dense.sizes().data(), dense.sizes().size(), wanted));
  const std::vector<std::string> names = session.GetOutputNames();
  for (const std::string& name : names) binding.BindOutput(name.c_str(), memory);
  session.Run(Ort::RunOptions(), binding);

  NamedTensors results;
  for (size_t i = 0; Ort::Value& value : binding.GetOutputValues())
    results[names[i++]] = to_tensor(value);
  return results;
}

}  // namespace boxwright::exporting
