#include "export/graph.h"

#include <ranges>
#include <set>

namespace boxwright::exporting {

Value Graph::new_name(std::string_view kind) {
  return std::format("{}{}_{}", prefix_, kind, names_++);
}

Value Graph::input(const Port& port) { return inputs.emplace_back(port).name; }

void Graph::output(const Port& port, const Value& value) {
  nodes.push_back({"Identity", {value}, {port.name}});
  outputs.push_back(port);
}

Value Graph::constant(const at::Tensor& tensor) {
  return constants.emplace(new_name("constant"), tensor.detach()).first->first;
}

Value Graph::add(const std::string& op, const Values& from, const Attributes& attributes) {
  return add_many(1, op, from, attributes)[0];
}

Values Graph::add_many(size_t count, const std::string& op, const Values& from,
                       const Attributes& attributes) {
  Values results(count);
  for (Value& result : results) result = new_name(op);
  nodes.push_back({op, from, results, attributes});
  return results;
}

void Graph::prune() {
  std::set<Value> needed;
  for (const Port& port : outputs) needed.insert(port.name);
  const auto is_needed = [&](const Value& value) { return needed.contains(value); };
  for (const Node& node : std::views::reverse(nodes)) {
    if (std::ranges::any_of(node.outputs, is_needed))
      needed.insert(node.inputs.begin(), node.inputs.end());
  }
  std::erase_if(nodes,
                [&](const Node& node) { return std::ranges::none_of(node.outputs, is_needed); });
  std::erase_if(constants, [&](const auto& entry) { return !is_needed(entry.first); });
}

void Graph::halve_weights() {
  std::vector<Node> casts;
  for (const Node& node : nodes) {
    if (node.op != "Conv" && node.op != "MatMul") continue;
    const auto weights = constants.extract(node.inputs[1]);
    if (weights.empty()) continue;
    casts.push_back({"Cast",
                     {constant(weights.mapped().to(at::kHalf))},
                     {weights.key()},
                     {{"to", at::kFloat}}});
  }
  nodes.insert(nodes.begin(), casts.begin(), casts.end());
}

}  // namespace boxwright::exporting
