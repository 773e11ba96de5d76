#include "models/heads.h"

#include "core/error.h"

namespace boxwright {
namespace {

// Levels that share their weights still have their own normalisation, as their statistics differ.
std::vector<Chain> make_towers(const Scope& scope, const HeadOptions& options, int depth,
                               const Channels& channels) {
  std::vector<Chain> towers(channels.size());
  for (int i = 0; i < depth; ++i) {
    Chain block;
    for (size_t level = 0; level < channels.size(); ++level) {
      const Scope own = options.shared ? scope / "tower" / i : scope / level / "tower" / i;
      if (level == 0 || !options.shared)
        block = options.blocks.weights(own, channels[level], channels[level]);
      append(towers[level],
             options.blocks.finished(block, options.shared ? own / "norm" / level : own / "norm"));
    }
  }
  return towers;
}

}  // namespace

Answers::Answers(const Scope& scope, Form form, int64_t inputs, int64_t places, int64_t values,
                 double bias, ClassRows rows)
    : values_(values) {
  const Scope last = (scope / "output").by_class(rows);
  if (form == Form::separable)
    layers_ = {plain_conv(scope / "spatial", depthwise(inputs, 3), {}, kEvenGain)};
  if (form == Form::lite)
    layers_ = {conv_layer(scope / "spatial", depthwise(inputs, 3), Activation::relu6)};
  if (form == Form::full) {
    layers_ = {plain_conv(last, {inputs, places * values, 3}, bias, /*gain=*/0.1)};
  } else {
    linear_.emplace(last, inputs, places * values, bias);
  }
}

at::Tensor Answers::operator()(Chain tower, const at::Tensor& map, bool training) const {
  append(tower, layers_);
  const at::Tensor cells = run(tower, map, training).permute({0, 2, 3, 1});
  const at::Tensor exact = linear_ ? (*linear_)(cells) : cells.to(layers_[0].weight.scalar_type());
  return exact.reshape({map.size(0), -1, values_});
}

void HeadOptions::describe(Schema& schema) {
  schema.field("shared", shared, "Whether all maps have the same weights");
  const Field& count =
      schema.field("depth", depth, "3 x 3 layers in a tower before the output").between(0, 8);
  blocks.describe(schema, &count);
  schema.field("one_tower", one_tower, "Whether classes and boxes have the same tower")
      .unless_zero(count);
  schema.choice("output", output, {"pointwise", "separable", "lite", "full"},
                "The last layer: 1 x 1, separable, SSDLite's, or 3 x 3");
}

AnchorHeads::AnchorHeads(const Scope& scope, const HeadOptions& options, const Channels& channels,
                         const std::vector<int64_t>& places, int64_t classes, bool has_background,
                         double class_bias)
    : common_towers_(
          make_towers(scope / "head", options, options.one_tower ? options.depth : 0, channels)) {
  const auto varies = [](const auto& values) {
    return std::ranges::min(values) < std::ranges::max(values);
  };
  if (options.shared && (varies(channels) || varies(places)))
    throw InputError(
        "The maps differ in their channels or anchors, and cannot share a head. Set "
        "model.head.shared=false.");
  if (options.shared && options.output == Answers::Form::lite)
    throw InputError(
        "A lite output has one map's statistics. Use separable, or set model.head.shared=false.");
  const auto make_branch = [&](const Scope& branch, int64_t values, double bias,
                               bool is_of_classes) {
    std::vector<Head> heads;
    for (const Chain& tower :
         make_towers(branch, options, options.one_tower ? 0 : options.depth, channels)) {
      const size_t level = heads.size();
      const ClassRows rows =
          is_of_classes ? ClassRows{places[level], has_background ? 1 : 0} : ClassRows();
      heads.push_back(
          {tower, options.shared && level > 0
                      ? heads[0].answers
                      : Answers(options.shared ? branch : branch / level, options.output,
                                channels[level], places[level], values, bias, rows)});
    }
    return heads;
  };
  classes_ = make_branch(scope / "class_head", classes + (has_background ? 1 : 0), class_bias,
                         /*is_of_classes=*/true);
  boxes_ = make_branch(scope / "box_head", 4, 0, /*is_of_classes=*/false);
}

AnchorHeads::Outputs AnchorHeads::operator()(size_t level, const at::Tensor& map,
                                             bool training) const {
  const at::Tensor common = run(common_towers_[level], map, training);
  return {classes_[level](common, training), boxes_[level](common, training)};
}

}  // namespace boxwright
