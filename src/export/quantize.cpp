#include "export/quantize.h"

#include <ranges>
#include <set>

#include "compress/clustering.h"
#include "compress/rounding.h"
#include "export/norm_factors.h"

namespace boxwright::exporting {
namespace {

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

bool has_weights(const Graph& graph, const Node& node) {
  return is_among(node.op, {"Conv", "MatMul"}) && graph.constants.contains(node.inputs[1]);
}

class Readers {
 public:
  explicit Readers(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) {
      for (const Value& value : node.inputs) readers_[value].push_back(&node);
    }
  }

  // The node that reads the value, if no other does and it is one of these operators.
  const Node* sole(const Value& value, std::initializer_list<std::string_view> ops) const {
    const std::vector<const Node*>& all = readers_.at(value);
    return all.size() == 1 && is_among(all[0]->op, ops) ? all[0] : nullptr;
  }

  // Below it, all that reads the value gives about the same, so levels would be wasted there.
  double floor_of(const Value& value) const {
    if (sole(value, {"HardSwish"}) != nullptr) return -3;
    const std::vector<const Node*>& all = readers_.at(value);
    const bool is_silu = all.size() == 2 && all[0]->op == "Sigmoid" && all[1]->op == "Mul";
    return is_silu ? -8 : -INFINITY;
  }

 private:
  std::map<Value, std::vector<const Node*>> readers_;
};

std::set<Value> values_before_weights(const Graph& graph) {
  std::set<Value> before;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (has_weights(graph, node) || before.contains(node.outputs[0]))
      before.insert(node.inputs.begin(), node.inputs.end());
  }
  return before;
}

// Of a convolution, but for its edges. Nagel et al., "Data-Free Quantization", take this of the
// weights' rounding errors out of the bias.
at::Tensor mean_output(const at::Tensor& weights, const at::Tensor& input_means) {
  const at::Tensor by_group = input_means.view({-1, 1, weights.size(1)});
  return (weights.sum({2, 3}).reshape({by_group.size(0), -1, weights.size(1)}) * by_group)
      .sum(2)
      .flatten();
}

class Rewriter {
 public:
  Rewriter(Graph& graph, const Ranges& ranges)
      : graph_(graph), ranges_(ranges), nodes_(std::exchange(graph.nodes, {})), readers_(nodes_) {}

  void run() {
    for (const Node& original : nodes_) {
      if (folded_.contains(&original)) continue;
      Node node = original;
      if (has_weights(graph_, node)) round_weights(node);
      for (Value& value : node.inputs) {
        if (rounded_.contains(value)) value = rounded_.at(value).value;
      }
      graph_.nodes.push_back(node);
      for (const Value& value : node.outputs) {
        if (ranges_.contains(value)) round_value(value);
      }
    }
  }

 private:
  struct RoundedValue {
    Value value;
    Value step;
  };

  void round_value(const Value& value) {
    constexpr double kLeastRange = 1e-6;
    const double low = std::clamp(ranges_.at(value).low, readers_.floor_of(value), 0.0);
    const double high = std::max(ranges_.at(value).high, kLeastRange);
    const double size = (high - low) / compress::kMapLevels;
    const Value step = graph_.scalar(size);
    const Value zero = graph_.scalar(std::lround(-low / size), at::kByte);
    const Value levels = graph_.add("QuantizeLinear", {value, step, zero});
    rounded_[value] = {graph_.add("DequantizeLinear", {levels, step, zero}), step};
  }

  void round_weights(Node& node) {
    const bool is_conv = node.op == "Conv";
    const at::Tensor stored = constant(node.inputs[1]).to(at::kDouble);
    at::Tensor weights = is_conv ? stored : stored.t();
    at::Tensor steps = compress::weight_steps(weights);
    // With one step, clustered weights stay as few integers.
    if (compress::is_clustered(weights)) steps = steps.max().expand_as(steps);
    at::Tensor bias = node.inputs.size() > 2 ? constant(node.inputs[2]) : at::Tensor();
    if (const Node* norm = readers_.sole(node.outputs[0], {"BatchNormalization"})) {
      const NormFactors factors(constant(norm->inputs[1]), constant(norm->inputs[2]),
                                constant(norm->inputs[3]), constant(norm->inputs[4]),
                                std::get<double>(norm->attributes.at("epsilon")));
      weights = weights * factors.scale.view_as(steps);
      steps = (steps * factors.scale.abs().view_as(steps)).clamp_min(1e-20);
      bias = bias.defined() ? factors.shift + bias * factors.scale : factors.shift;
      node.outputs = norm->outputs;
      folded_.insert(norm);
    }
    const at::Tensor& input_means = ranges_.at(node.inputs[0]).means;
    const Value input_step = rounded_.at(node.inputs[0]).step;
    if (bias.defined()) {
      // The bias of a channel whose weights have withered must still fit 32 bits.
      constexpr double kMostBiasLevels = 1 << 30;
      steps = steps.maximum(bias.abs().view_as(steps) / constant(input_step) / kMostBiasLevels);
    }
    const at::Tensor levels = (weights / steps).round().to(at::kChar);
    const Value weight_step = graph_.constant(steps.flatten().to(at::kFloat));
    const Value zeros = graph_.shared_constant(at::zeros({weights.size(0)}, at::kChar));
    // The levels of a pyramid may share their weights.
    const Value stored_levels = graph_.shared_constant(is_conv ? levels : levels.t());
    node.inputs = {node.inputs[0],
                   graph_.add("DequantizeLinear", {stored_levels, weight_step, zeros},
                              {{"axis", is_conv ? 0 : 1}})};
    if (!bias.defined()) return;
    if (is_conv) bias = bias - mean_output(levels * steps - weights, input_means);
    const at::Tensor bias_levels =
        (bias / (steps.flatten() * constant(input_step))).round().to(at::kInt);
    // A runtime works the product out as it loads the file, which is smaller for it.
    const Value bias_step = graph_.add("Mul", {weight_step, input_step});
    node.inputs.push_back(
        graph_.add("DequantizeLinear", {graph_.constant(bias_levels), bias_step}, {{"axis", 0}}));
  }

  const at::Tensor& constant(const Value& name) const { return graph_.constants.at(name); }

  Graph& graph_;
  const Ranges& ranges_;
  std::vector<Node> nodes_;
  Readers readers_;
  std::map<Value, RoundedValue> rounded_;
  std::set<const Node*> folded_;
};

}  // namespace

Values values_to_round(const Graph& graph) {
  const Readers readers(graph.nodes);
  const std::set<Value> before_weights = values_before_weights(graph);
  std::set<Value> maps;
  std::set<Value> rounded;
  const auto is_map = [&](const Value& value) { return maps.contains(value); };
  for (const Node& node : graph.nodes) {
    const Value& result = node.outputs[0];
    if (has_weights(graph, node)) rounded.insert(node.inputs[0]);
    const bool joins = is_among(node.op, {"Add", "Mul", "Concat"});
    const bool keeps_maps =
        joins || is_among(node.op, {"BatchNormalization", "Relu", "Clip", "LeakyRelu", "HardSwish",
                                    "Sigmoid", "MaxPool", "AveragePool", "Resize", "Pad"});
    const bool makes_a_map =
        node.op == "Conv" || (keeps_maps && std::ranges::any_of(node.inputs, is_map));
    if (!makes_a_map || !before_weights.contains(result)) continue;
    maps.insert(result);
    for (const Value& operand : joins ? node.inputs : Values()) {
      if (!graph.constants.contains(operand)) rounded.insert(operand);
    }
    // The rounding after a clamp does the clamp's work too, and a normalisation is folded in.
    const bool is_merged =
        readers.sole(result, {"Relu", "Clip"}) != nullptr ||
        (node.op == "Conv" && readers.sole(result, {"BatchNormalization"}) != nullptr);
    if (!is_merged) rounded.insert(result);
  }
  return {rounded.begin(), rounded.end()};
}

void round_to_int8(Graph& graph, const Ranges& ranges) { Rewriter(graph, ranges).run(); }

}  // namespace boxwright::exporting
