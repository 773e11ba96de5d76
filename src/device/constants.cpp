#include "device/constants.h"

#include <mutex>

#include "core/hash.h"

namespace boxwright {

at::Tensor constant(const at::Tensor& values, const at::TensorOptions& options) {
  if (options.device().is_cpu()) return values.to(options);
  const at::Tensor dense = values.to(options.device(at::kCPU)).contiguous();
  const std::string key =
      c10::str(options.device(), dense.scalar_type(), dense.sizes(),
               hash_bytes({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()}));

  static std::mutex mutex;
  static auto& kept =
      *new std::map<std::string, at::Tensor>;  // At exit, the GPU may be gone first.
  const std::scoped_lock lock(mutex);
  at::Tensor& copy = kept[key];
  const c10::InferenceMode fit_for_training(false);
  if (!copy.defined()) copy = dense.to(options.device());
  return copy;
}

}  // namespace boxwright
