// Usage: network_probe fp32|fp64 train|eval IN OUT key.path=value...
// IN holds `images` and their targets. It holds the parameters too, unless model.weights names a
// whole model, and may hold `masks` [B, M, H, W]. OUT gets the outputs, the losses, any detections,
// and for each parameter the gradient or, for a statistic, the value after the pass. A detector in
// fp64 gives its parameters too.

#include <iostream>

#include "data/outline.h"
#include "engine/batches.h"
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

Batch batch_in(const NamedTensors& given) {
  const at::Tensor& labels = given.at("labels");
  std::vector<Truth> truths(labels.size(0));
  for (int64_t image = 0; Truth& truth : truths) {
    truth.random = Random(image);
    if (!given.contains("boxes")) truth.label = labels[image].item<int64_t>();
    const auto count = given.contains("boxes") ? given.at("counts")[image].item<int64_t>() : 0;
    for (int64_t row = 0; row < count; ++row) {
      const auto edge = [&](int i) { return given.at("boxes")[image][row][i].item<double>(); };
      Object& object =
          truth.objects.emplace_back(Object{Box::from_corners(edge(0), edge(1), edge(2), edge(3)),
                                            0, labels[image][row].item<int>()});
      if (!given.contains("masks")) continue;
      const at::Tensor mask = given.at("masks")[image][row];
      object.outline = Outline::of_mask(mask_of(cv::Mat(
          static_cast<int>(mask.size(0)), static_cast<int>(mask.size(1)), CV_8U, mask.data_ptr())));
    }
    ++image;
  }
  return make_batch(given.at("images"), truths);
}

void probe(const std::vector<std::string>& arguments) {
  const at::ScalarType precision = arguments.at(0) == "fp64" ? at::kDouble : at::kFloat;
  TensorFile given = read_safetensors(arguments.at(2));
  Settings settings;
  for (size_t i = 4; i < arguments.size(); ++i) settings.push_back(parse_override(arguments[i]));
  const Network network = make_network(settings, given);
  for (const Parameter& parameter : network.parameters)
    parameter.tensor.set_data(parameter.tensor.detach().to(precision));

  const Batch batch = batch_in(given.tensors);
  const NamedTensors outputs =
      network.model->forward(batch, {arguments.at(1) == "train", precision});
  TensorFile result{outputs, {}};
  at::Tensor total = at::zeros({}, precision);
  for (const auto& [name, loss] : network.model->loss(outputs, batch.targets))
    total = total + (result.tensors["loss." + name] = loss);
  total.backward();
  const Decoded decoded = network.model->decode(outputs);
  if (decoded.masks.defined()) result.tensors["kept.masks"] = decoded.masks;
  if (const ops::Kept& kept = decoded.detections; kept.scores.defined()) {
    result.tensors.insert({{"kept.boxes", kept.objects.boxes},
                           {"kept.labels", kept.objects.labels},
                           {"kept.scores", kept.scores}});
  }
  for (const auto& [name, tensor, role, class_rows] : network.parameters) {
    if (role != Role::statistic && !tensor.grad().defined()) continue;  // Only training uses it.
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
