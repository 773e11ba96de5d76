#include "weights/load.h"

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "weights/hub.h"

#include <c10/core/GradMode.h>

namespace boxwright {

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
  const fs::path file =
      is_on_hub(options.weights) ? fetch_from_hub(options.weights) : fs::path(options.weights);
  if (!fs::is_regular_file(file)) {
    throw InputError(
        "There is no file of weights at {}. Give --weights a run, a safetensors file, {}, or none.",
        file, backbone.weights);
  }
  const TensorFile contents = read_safetensors(file);
  std::vector<std::string> problems = copy_tensors(contents, parameters, "backbone.");
  // A deeper network of the same kind has every tensor of a shallower one, and more.
  for (const auto& [name, tensor] : contents.tensors) {
    const bool is_in_a_block = name.ends_with(".weight") && std::ranges::count(name, '.') > 1;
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
