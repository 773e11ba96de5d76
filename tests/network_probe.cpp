// Usage: network_probe fp32|fp64 train|eval IN OUT key.path=value...
// IN holds `images` and their targets. It holds the parameters too, unless model.weights names a
// whole model. OUT gets the outputs, the losses, any detections, and for each parameter the
// gradient or, for a statistic, the value after the pass. A detector in fp64 gives its parameters
// too.

#include <iostream>

#include "engine/starting_model.h"
#include "weights/load.h"

namespace boxwright {
namespace {

Network make_network(Settings settings, const TensorFile& given) {
  const std::optional<TrainedModel> start = find_starting_model(settings);
  if (start) settings = with_inherited_settings(start->info, settings);
  ModelOptions options(settings, Task::classification);
  apply_group(settings, "model", options);
  Network network(options,
                  start ? start->info.classes.size() : given.tensors.at("head.bias").numel(),
                  /*seed=*/0);
  if (start) {
    start_from(*start, {options, start->info.classes}, network.parameters);
  } else {
    const std::vector<std::string> problems = copy_tensors(given, network.parameters);
    TORCH_CHECK(problems.empty(), problems);
  }
  return network;
}

void probe(const std::vector<std::string>& arguments) {
  const at::ScalarType precision = arguments.at(0) == "fp64" ? at::kDouble : at::kFloat;
  TensorFile given = read_safetensors(arguments.at(2));
  Settings settings;
  for (size_t i = 4; i < arguments.size(); ++i) settings.push_back(parse_override(arguments[i]));
  const Network network = make_network(settings, given);
  for (const Parameter& parameter : network.parameters)
    parameter.tensor.set_data(parameter.tensor.detach().to(precision));

  NamedTensors& in = given.tensors;
  const at::Tensor nowhere = at::zeros({in["images"].size(0), 1, 4});
  const Batch batch{in["images"],
                    {{in["boxes"], in["labels"], in["counts"]}, {nowhere}, in["labels"]}};
  const NamedTensors outputs =
      network.model->forward(batch, {arguments.at(1) == "train", precision});
  TensorFile result{outputs, {}};
  at::Tensor total = at::zeros({}, precision);
  for (const auto& [name, loss] : network.model->loss(outputs, batch.targets))
    total = total + (result.tensors["loss." + name] = loss);
  total.backward();
  if (const ops::Kept kept = network.model->decode(outputs).detections; kept.scores.defined()) {
    result.tensors.insert({{"kept.boxes", kept.objects.boxes},
                           {"kept.labels", kept.objects.labels},
                           {"kept.scores", kept.scores}});
  }
  for (const auto& [name, tensor, role, class_rows] : network.parameters) {
    result.tensors[name] = role == Role::statistic ? tensor : tensor.grad();
    if (arguments.at(0) == "fp64" && role != Role::statistic && outputs.size() > 1)
      result.tensors["value." + name] = tensor.to(at::kFloat);
  }
  write_safetensors(arguments.at(3), result);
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
