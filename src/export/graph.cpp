#include "export/graph.h"

#include <ranges>
#include <set>

#include "core/format.h"

namespace boxwright::exporting {

Value Graph::new_name(std::string_view kind) {
  return formatted("{}{}_{}", prefix_, kind, names_++);
}

Value Graph::input(const Port& port) { return inputs.emplace_back(port).name; }

void Graph::output(const Port& port, const Value& value) {
  nodes.push_back({"Identity", {value}, {port.name}});
  outputs.push_back(port);
}

Value Graph::constant(const at::Tensor& tensor) {
  return constants.emplace(new_name("constant"), tensor.detach()).first->first;
}

Value Graph::shared_constant(const at::Tensor& tensor) {
  const auto same = std::ranges::find_if(constants, [&](const auto& entry) {
    return entry.second.dtype() == tensor.dtype() && entry.second.equal(tensor);
  });
  return same != constants.end() ? same->first : constant(tensor);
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

std::shared_ptr<Graph> Graph::as_branch(Graph branch) {
  constexpr int64_t kFewValues = 16;
  branch.prune();
  branch.inputs.clear();
  std::map<Value, Value> renamed;
  for (Port& port : branch.outputs) port.name = renamed[port.name] = branch.new_name("output");
  const bool has_norms = std::ranges::count(branch.nodes, "BatchNormalization", &Node::op) > 0;
  std::vector<Node> copies;
  for (const auto& [name, tensor] : std::exchange(branch.constants, {})) {
    if (tensor.numel() <= kFewValues) {
      branch.constants[name] = tensor;
      continue;
    }
    const Value shared = shared_constant(tensor);
    if (!has_norms) {
      renamed[name] = shared;
      continue;
    }
    // ONNX Runtime 1.24 fails to fold a normalisation whose tensors lie outside the branch. It
    // makes a copy of these inside as it loads the file.
    copies.push_back({"Reshape", {shared, branch.integers(tensor.sizes().vec())}, {name}});
  }
  branch.nodes.insert(branch.nodes.begin(), copies.begin(), copies.end());
  for (Node& node : branch.nodes) {
    for (Values* values : {&node.inputs, &node.outputs}) {
      for (Value& value : *values) {
        if (renamed.contains(value)) value = renamed[value];
      }
    }
  }
  return std::make_shared<Graph>(std::move(branch));
}

void Graph::output_either(const Value& condition, Graph then, Graph otherwise) {
  const std::vector<Port> ports = then.outputs;
  const Values results = add_many(ports.size(), "If", {condition},
                                  {{"then_branch", as_branch(std::move(then))},
                                   {"else_branch", as_branch(std::move(otherwise))}});
  for (size_t i = 0; i < ports.size(); ++i) output(ports[i], results[i]);
}

void Graph::prune() {
  std::set<Value> needed;
  for (const Port& port : outputs) needed.insert(port.name);
  const auto is_needed = [&](const Value& value) { return needed.contains(value); };
  for (const Node& node : std::views::reverse(nodes)) {
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    for (const auto& [name, attribute] : node.attributes) {
      const auto* branch = std::get_if<std::shared_ptr<Graph>>(&attribute);
      if (branch == nullptr) continue;
      for (const Node& inner : (*branch)->nodes)
        needed.insert(inner.inputs.begin(), inner.inputs.end());
    }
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
