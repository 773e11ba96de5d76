#include "models/necks/neck.h"
#include "ops/fusion.h"
#include "ops/images.h"

namespace boxwright {
namespace {

constexpr int kFirstFusedLevel = 3;

// A map of a cell: one of its inputs, or a node's output.
struct Source {
  size_t index;
  size_t level;
  Chain projection;  // Empty if it already has the neck's width.
};

struct Node {
  size_t level = 0;
  std::vector<Source> sources;
  at::Tensor weights;  // Undefined for a plain sum.
  Chain layers;
};

Chain projection(const Scope& scope, int64_t inputs, int64_t width) {
  return inputs == width ? Chain() : Chain{conv_layer(scope, {inputs, width}, Activation::none)};
}

// Nodes from coarse to fine, then from fine to coarse. Their outputs are numbered on from the
// inputs.
std::vector<Node> make_cell(const Scope& scope, const Channels& inputs,
                            const BiFpnOptions& options) {
  const size_t levels = inputs.size();
  std::vector<std::vector<size_t>> by_level(levels);
  for (size_t level = 0; level < levels; ++level) by_level[level] = {level};
  std::vector<Node> nodes;
  const auto add = [&](size_t level, size_t neighbour) {
    const Scope own = scope / nodes.size();
    Node node{level};
    const auto read = [&](size_t index, size_t from) {
      node.sources.push_back(
          {index, from,
           projection(own / "source" / index, index < levels ? inputs[index] : options.width,
                      options.width)});
    };
    for (const size_t index : by_level[level]) read(index, level);
    read(by_level[neighbour].back(), neighbour);
    if (options.fusion == BiFpnOptions::Fusion::weighted)
      node.weights = own.constant("shares", std::ssize(node.sources), 1, Role::offset);
    node.layers = BlockOptions{.separable = true, .activation = Activation::none}.block(
        own, options.width, options.width);
    by_level[level].push_back(levels + nodes.size());
    nodes.push_back(std::move(node));
  };
  for (size_t level = levels - 1; level-- > 0;) add(level, level + 1);
  for (size_t level = 1; level < levels; ++level) add(level, level - 1);
  return nodes;
}

class BiFpn : public Neck {
 public:
  BiFpn(const Scope& scope, const Backbone& backbone, const BiFpnOptions& options)
      : padding_(scope.style.padding) {
    first_level = kFirstFusedLevel;
    channels = backbone.channels(kFirstFusedLevel);
    for (int level = kCoarsestLevel; level < options.last_level; ++level) {
      extras_.push_back(
          projection(scope / "extra" / channels.size(), channels.back(), options.width));
      channels.push_back(options.width);
    }
    for (int i = 0; i < options.depth; ++i) {
      cells_.push_back(make_cell(scope / "cell" / i, channels, options));
      std::ranges::fill(channels, options.width);
    }
  }

  Maps operator()(Maps maps, bool training) const override {
    for (const Chain& extra : extras_)
      maps.push_back(ops::max_pool(run(extra, maps.back(), training), padding_));
    for (const std::vector<Node>& cell : cells_) {
      for (const Node& node : cell) maps.push_back(run_node(node, maps, training));
      maps.erase(maps.begin(), maps.end() - std::ssize(channels));
    }
    return maps;
  }

 private:
  at::Tensor run_node(const Node& node, const Maps& maps, bool training) const {
    Maps parts;
    for (const Source& source : node.sources) {
      at::Tensor& part = parts.emplace_back(run(source.projection, maps[source.index], training));
      if (source.level < node.level) part = ops::max_pool(part, padding_);
      if (source.level > node.level) part = upsampled(part, parts[0]);
    }
    at::Tensor shares = at::ones({std::ssize(parts)}, node.layers[0].weight.options());
    if (node.weights.defined()) shares = node.weights.relu() / (node.weights.relu().sum() + 1e-4);
    return run(node.layers, ops::fuse(shares, parts, Activation::silu), training);
  }

  ops::Padding padding_;
  std::vector<Chain> extras_;
  std::vector<std::vector<Node>> cells_;
};

}  // namespace

void BiFpnOptions::describe(Schema& schema) {
  schema.field("width", width, "Channels in the neck and the heads")
      .multiple_of(8)
      .between(8, 1024);
  schema.field("depth", depth, "Passes down the levels and up again").between(1, 16);
  schema.field("last_level", last_level, "The coarsest map has a stride of 2 to this power")
      .between(kCoarsestLevel, 8);
  schema.choice("fusion", fusion, {"weighted", "sum"}, "How maps are added up");
}

std::unique_ptr<Neck> BiFpnOptions::build(const Scope& scope, const Backbone& backbone) const {
  return std::make_unique<BiFpn>(scope, backbone, *this);
}

}  // namespace boxwright
