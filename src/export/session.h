#pragma once

#include <memory>

#include "engine/model_file.h"

namespace boxwright::exporting {

// An ONNX model with one input, in ONNX Runtime.
class Session {
 public:
  // `name` stands for the bytes in messages.
  Session(std::string_view bytes, const std::string& name, int threads);
  ~Session();

  Metadata metadata() const;
  // Converts the input to the type that the model takes. Safe on any thread.
  NamedTensors run(const at::Tensor& input) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace boxwright::exporting
