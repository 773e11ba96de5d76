#include "weights/load.h"

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "weights/hub.h"

#include <c10/core/GradMode.h>
#include "weights/state_dict.h"

namespace boxwright {

TensorFile read_weights(const fs::path& file) {
  return is_state_dict(read_file(file, 16)) ? read_state_dict(file) : read_safetensors(file);
}

std::vector<std::string> copy_tensors(const TensorFile& from, const Parameters& to,
                                      std::string_view prefix) {
  const c10::NoGradGuard no_gradients;
  std::vector<std::string> problems;
  for (const Parameter& parameter : to) {
    if (!parameter.name.starts_with(prefix)) continue;
    const std::string name = parameter.name.substr(prefix.size());
    const auto found = from.tensors.find(name);
    if (found == from.tensors.end()) {
      problems.push_back(name + " is missing");
    } else if (found->second.sizes() != parameter.tensor.sizes()) {
      problems.push_back(
          c10::str(name, " is ", found->second.sizes(), ", not ", parameter.tensor.sizes()));
    } else {
      parameter.tensor.copy_(found->second);
    }
  }
  return problems;
}

bool is_pretrained(const ModelOptions& options) { return lowercase(options.weights) != "none"; }

void load_starting_weights(const ModelOptions& options, const Parameters& parameters) {
  if (!is_pretrained(options)) {
    note("Weights: random");
    return;
  }
  const BackboneKind& backbone = *options.preset().backbone;
  if (options.backbone.width != 1 && options.weights == backbone.weights) {
    throw InputError(
        "{} is for a model.backbone.width of 1. Give --weights those of width {}, or none.",
        backbone.weights, options.backbone.width);
  }
  const fs::path file =
      is_on_hub(options.weights) ? fetch_from_hub(options.weights) : fs::path(options.weights);
  if (!fs::is_regular_file(file)) {
    throw InputError(
        "There is no file of weights at {}. Give --weights a run, a file of weights, {}, or none.",
        file, backbone.weights);
  }
  const TensorFile contents = read_weights(file);
  std::vector<std::string> problems = copy_tensors(contents, parameters, "backbone.");
  // A deeper network of the same kind has every tensor of a shallower one, and more.
  for (const auto& [name, tensor] : contents.tensors) {
    const bool is_in_a_block = name.ends_with(".weight") && std::ranges::count(name, '.') > 1 &&
                               !name.starts_with("head.");
    if (is_in_a_block &&
        std::ranges::count(parameters, "backbone." + name, &Parameter::name) == 0) {
      problems.push_back(name + " has no place");
    }
  }
  if (!problems.empty()) {
    throw InputError("{} does not hold timm's {}: {}. Use --weights {}, or another --model.",
                     options.weights, backbone.title, join(problems, 2), backbone.weights);
  }
  note("Weights: the backbone from {}, the rest random", options.weights);
}

}  // namespace boxwright
