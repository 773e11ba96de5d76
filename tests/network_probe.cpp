// Usage: network_probe MODEL fp32|fp64 train|eval IN OUT
// IN holds a classifier's parameters, `images` and `labels`. OUT gets its logits, its loss, and for
// each parameter the gradient or, for a statistic, the value after the pass.

#include <iostream>

#include "weights/load.h"

namespace boxwright {
namespace {

void probe(const std::vector<std::string>& arguments) {
  const at::ScalarType precision = arguments.at(1) == "fp64" ? at::kDouble : at::kFloat;
  const TensorFile given = read_safetensors(arguments.at(3));
  const ModelOptions options({{"model.name", arguments.at(0), "MODEL"}}, Task::classification);
  const Network network(options, given.tensors.at("head.bias").numel(), /*seed=*/0);
  for (const Parameter& parameter : network.parameters) {
    parameter.tensor.set_data(parameter.tensor.detach().to(precision));
  }
  TORCH_CHECK(copy_tensors(given, network.parameters).empty(), "the parameters do not fit");

  const Batch batch{given.tensors.at("images"), {{}, {}, given.tensors.at("labels")}};
  TensorFile result{network.model->forward(batch, {arguments.at(2) == "train", precision}), {}};
  result.tensors["loss"] = network.model->loss(result.tensors, batch.targets).at("class");
  result.tensors["loss"].backward();
  for (const auto& [name, tensor, role, has_class_rows] : network.parameters) {
    result.tensors[name] = role == Role::statistic ? tensor : tensor.grad();
  }
  write_safetensors(arguments.at(4), result);
}

}  // namespace
}  // namespace boxwright

int main(int count, char** arguments) {
  try {
    boxwright::probe({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
