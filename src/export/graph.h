#pragma once

#include <ATen/ATen.h>

#include <map>
#include <string>
#include <variant>
#include <vector>

namespace boxwright::exporting {

using Value = std::string;  // A tensor's name in the graph.
using Values = std::vector<Value>;
using Integers = std::vector<int64_t>;
class Graph;
using Attribute =
    std::variant<int64_t, double, std::string, Integers, at::ScalarType, std::shared_ptr<Graph>>;
using Attributes = std::map<std::string, Attribute>;

struct Node {
  std::string op;
  Values inputs;  // An empty name leaves an optional one out.
  Values outputs;
  Attributes attributes;
};

using Dimension = std::variant<int64_t, std::string>;  // A name stands for any length.

struct Port {
  Value name;
  at::ScalarType type = at::kFloat;
  std::vector<Dimension> shape;
};

// A graph of ONNX's standard operators, with its nodes in running order.
class Graph {
 public:
  // A graph inside another needs names of its own.
  explicit Graph(std::string prefix = "") : prefix_(std::move(prefix)) {}

  Value input(const Port& port);
  void output(const Port& port, const Value& value);

  Value constant(const at::Tensor& tensor);
  // An equal constant that the graph has already, or else a new one.
  Value shared_constant(const at::Tensor& tensor);
  Value integers(const Integers& values) { return constant(at::tensor(values)); }
  Value scalar(const at::Scalar& value, at::ScalarType type = at::kFloat) {
    return constant(at::scalar_tensor(value, type));
  }

  Value add(const std::string& op, const Values& from, const Attributes& attributes = {});
  Values add_many(size_t count, const std::string& op, const Values& from,
                  const Attributes& attributes = {});

  Value cast(const Value& value, at::ScalarType type) {
    return add("Cast", {value}, {{"to", type}});
  }
  Value slice(const Value& value, int64_t axis, int64_t begin, int64_t end) {
    return add("Slice", {value, integers({begin}), integers({end}), integers({axis})});
  }
  Value pick(const Value& value, int64_t axis, const Integers& indices) {
    return add("Gather", {value, integers(indices)}, {{"axis", axis}});
  }
  Value join(const Values& parts, int64_t axis = 0) {
    return add("Concat", parts, {{"axis", axis}});
  }
  Value unsqueeze(const Value& value, int64_t axis) {
    return add("Unsqueeze", {value, integers({axis})});
  }
  Value reshape(const Value& value, const Integers& shape) {
    return add("Reshape", {value, integers(shape)});
  }
  // From values [B, N, ...] and indices [B, K] to [B, K, ...].
  Value rows_at(const Value& values, const Value& indices) {
    return add("GatherND", {values, unsqueeze(indices, 2)}, {{"batch_dims", 1}});
  }
  // Where a list is true.
  Value places_of(const Value& flags) { return reshape(add("NonZero", {flags}), {-1}); }

  // Runs one of two graphs that have this one's inputs and the same outputs, which become this
  // one's. Weights that they share are stored once.
  void output_either(const Value& condition, Graph then, Graph otherwise);

  // Drops what no output depends on.
  void prune();
  // Stores the weights of convolutions and matrix products as fp16. Arithmetic stays in fp32.
  void halve_weights();

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Node> nodes;
  std::map<Value, at::Tensor> constants;

 private:
  Value new_name(std::string_view kind);
  std::shared_ptr<Graph> as_branch(Graph branch);

  std::string prefix_;
  size_t names_ = 0;
};

}  // namespace boxwright::exporting
