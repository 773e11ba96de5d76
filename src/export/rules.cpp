// The ONNX form of each of LibTorch's operations that a network uses. Arguments are in the order
// of the operation's schema, with the defaults filled in.

#include <cmath>
#include <numbers>

#include "compress/clustering.h"
#include "export/norm_factors.h"
#include "export/translator.h"

namespace boxwright::exporting {
namespace {

Rule unary(const char* op) {
  return [op](Translator& of, const Call& call) -> Values {
    return {of.graph.add(op, {of(call.arguments[0])})};
  };
}

Rule arithmetic(const char* op) {
  return [op](Translator& of, const Call& call) -> Values {
    const auto& given = call.arguments;
    const bool is_plain =
        given.size() == 2 || (given[2].isScalar() && given[2].toScalar().equal(1));
    if (!is_plain) return {};
    const at::ScalarType type = call.results[0].scalar_type();
    return {of.graph.add(op, {of(given[0], type), of(given[1], type)})};
  };
}

Values convert(Translator& of, const Call& call) {
  return {of(call.arguments[0], call.results[0].scalar_type())};
}

Values clip(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  const Value low = given.size() > 2 ? of(given[1], at::kFloat) : "";
  return {of.graph.add("Clip", {of(given[0]), low, of(given.back(), at::kFloat)})};
}

Values silu(Translator& of, const Call& call) {
  const Value level = of(call.arguments[0]);
  return {of.graph.add("Mul", {level, of.graph.add("Sigmoid", {level})})};
}

Values leaky_relu(Translator& of, const Call& call) {
  return {of.graph.add("LeakyRelu", {of(call.arguments[0])},
                       {{"alpha", call.arguments[1].toScalar().toDouble()}})};
}

Values hard_sigmoid(Translator& of, const Call& call) {
  return {of.graph.add("HardSigmoid", {of(call.arguments[0])}, {{"alpha", 1.0 / 6}})};
}

// Its operands take the type of the first.
Rule plain_binary(const char* op) {
  return [op](Translator& of, const Call& call) -> Values {
    const auto& given = call.arguments;
    return {of.graph.add(op, {of(given[0]), of(given[1], given[0].toTensor().scalar_type())})};
  };
}

Values select(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  return {of.graph.add("Gather", {of(given[0]), of.graph.scalar(given[2].toInt(), at::kLong)},
                       {{"axis", given[1].toInt()}})};
}

Values index_select(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  return {of.graph.add("Gather", {of(given[0]), of(given[2])}, {{"axis", given[1].toInt()}})};
}

Values take_rows(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  const at::Tensor& indices = given[1].toTensor();
  if (given[2] != 1 || indices.dim() != 3 || indices.size(2) != 1) return {};
  return {of.graph.rows_at(of(given[0]), of.graph.reshape(of(indices), {-1, indices.size(1)}))};
}

// Of equal values, ONNX puts the earlier first, as a stable sort does.
Values sort(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  const int64_t axis = given[given.size() - 2].toInt();
  return of.graph.add_many(2, "TopK",
                           {of(given[0]), of.graph.integers({call.results[0].size(axis)})},
                           {{"axis", axis}, {"largest", given.back().toBool() ? 1 : 0}});
}

Values sum(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  if (!given[1].isIntList()) return {};
  return {of.graph.add(
      "ReduceSum",
      {of(given[0], call.results[0].scalar_type()), of.graph.integers(given[1].toIntVector())},
      {{"keepdims", given[2].toBool() ? 1 : 0}})};
}

Values top(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  return of.graph.add_many(2, "TopK", {of(given[0]), of.graph.integers({given[1].toInt()})},
                           {{"axis", given[2].toInt()}, {"largest", given[3].toBool() ? 1 : 0}});
}

Values slice(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  if (!given[2].isInt() || !given[3].isInt() || given[4].toInt() != 1) return {};
  return {of.graph.slice(of(given[0]), given[1].toInt(), given[2].toInt(), given[3].toInt())};
}

Values pad(Translator& of, const Call& call) {
  if (!call.arguments[2].toScalar().equal(0)) return {};
  const Integers sides = call.arguments[1].toIntVector();  // In pairs, from the last dimension.
  const size_t rank = call.results[0].dim();
  Integers pads(2 * rank);
  for (size_t i = 0; i < sides.size(); ++i) pads[i % 2 * rank + rank - 1 - i / 2] = sides[i];
  return {of.graph.add("Pad", {of(call.arguments[0]), of.graph.integers(pads)})};
}

Values softplus(Translator& of, const Call& call) {
  if (!call.arguments[1].toScalar().equal(1)) return {};
  return unary("Softplus")(of, call);
}

Values softmax(Translator& of, const Call& call) {
  return {of.graph.add("Softmax", {of(call.arguments[0])}, {{"axis", call.arguments[1].toInt()}})};
}

Rule reduction(const char* op) {
  return [op](Translator& of, const Call& call) -> Values {
    const auto& given = call.arguments;
    if (!given[1].isIntList()) return {};
    return {
        of.graph.add(op, {of(given[0])},
                     {{"axes", given[1].toIntVector()}, {"keepdims", given[2].toBool() ? 1 : 0}})};
  };
}

Values gelu(Translator& of, const Call& call) {
  if (call.arguments[1].toStringView() != "none") return {};
  Graph& graph = of.graph;
  const Value level = of(call.arguments[0]);
  const Value bend =
      graph.add("Erf", {graph.add("Div", {level, graph.scalar(std::numbers::sqrt2)})});
  return {graph.add("Mul", {graph.add("Mul", {level, graph.add("Add", {bend, graph.scalar(1)})}),
                            graph.scalar(0.5)})};
}

Values layer_norm(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  return {of.graph.add(
      "LayerNormalization", {of(given[0]), of(given[2]), of(given[3])},
      {{"axis", -std::ssize(given[1].toIntVector())}, {"epsilon", given[4].toDouble()}})};
}

Values attention(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  if (given[3].isTensor() && given[3].toTensor().defined()) return {};
  Graph& graph = of.graph;
  const Value queries =
      graph.add("Div", {of(given[0]), graph.scalar(std::sqrt(given[0].toTensor().size(3)))});
  const Value keys = graph.add("Transpose", {of(given[1])}, {{"perm", Integers{0, 1, 3, 2}}});
  const Value weights = graph.add("Softmax", {graph.add("MatMul", {queries, keys})}, {{"axis", 3}});
  return {graph.add("MatMul", {weights, of(given[2])})};
}

// ONNX's defaults are bilinear samples, zeros outside, and no aligned corners.
Values sample_grid(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  if (given[2].toInt() != 0 || given[3].toInt() != 0 || given[4].toBool()) return {};
  return {of.graph.add("GridSample", {of(given[0]), of(given[1])})};
}

Values permute(Translator& of, const Call& call) {
  return {of.graph.add("Transpose", {of(call.arguments[0])},
                       {{"perm", call.arguments[1].toIntVector()}})};
}

Values reshape(Translator& of, const Call& call) {
  Integers shape = call.results[0].sizes().vec();
  shape.at(0) = -1;
  return {of.graph.reshape(of(call.arguments[0]), shape)};
}

Values concatenate(Translator& of, const Call& call) {
  Values parts;
  for (const at::Tensor& part : tensors_in(call.arguments[0]))
    parts.push_back(of(part, call.results[0].scalar_type()));
  return {of.graph.join(parts, call.arguments[1].toInt())};
}

Values linear(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  if (of.is_variable(given[1].toTensor())) return {};
  const Value product = of.graph.add("MatMul", {of(given[0]), of(given[1].toTensor().t())});
  return {of.graph.add("Add", {product, of(given[2])})};
}

Integers on_both_sides(const c10::IValue& padding) {
  const Integers sides = padding.toIntVector();
  return {sides.front(), sides.back(), sides.front(), sides.back()};
}

Values convolve(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  Values inputs{of(given[0]), of(given[1])};
  if (given[2].isTensor() && given[2].toTensor().defined()) inputs.push_back(of(given[2]));
  return {of.graph.add("Conv", inputs,
                       {{"kernel_shape", given[1].toTensor().sizes().slice(2).vec()},
                        {"strides", given[3].toIntVector()},
                        {"pads", on_both_sides(given[4])},
                        {"dilations", given[5].toIntVector()},
                        {"group", given[6].toInt()}})};
}

// After a convolution, it becomes a copy of that with other weights. Pruning drops the original.
// Clustered weights stay as they are, or each channel would have values of its own.
Values fold_batch_norm(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  Node conv = of.graph.nodes.back();
  if (given[5].toBool()) return {};
  if (conv.op != "Conv" || conv.outputs[0] != of(given[0]) || conv.inputs.size() > 2 ||
      compress::is_clustered(of.graph.constants.at(conv.inputs[1]))) {
    return {of.graph.add("BatchNormalization",
                         {of(given[0]), of(given[1]), of(given[2]), of(given[3]), of(given[4])},
                         {{"epsilon", given[7].toDouble()}})};
  }
  const NormFactors norm(given[1].toTensor(), given[2].toTensor(), given[3].toTensor(),
                         given[4].toTensor(), given[7].toDouble());
  const at::Tensor weights = of.graph.constants.at(conv.inputs[1]) * norm.scale.view({-1, 1, 1, 1});
  conv.inputs = {conv.inputs[0], of(weights, at::kFloat), of(norm.shift, at::kFloat)};
  return {of.graph.add("Conv", conv.inputs, conv.attributes)};
}

Values max_pool(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  const Integers size = given[1].toIntVector();
  const Integers stride = given[2].toIntVector();
  // Runtimes differ on ceil_mode, so the padding after each side is spelt out.
  Integers pads = on_both_sides(given[3]);
  for (int64_t i = 0; i < 2; ++i) {
    const int64_t needed =
        (call.results[0].size(2 + i) - 1) * stride[i] + size[i] - given[0].toTensor().size(2 + i);
    pads[2 + i] = std::max(pads[i], needed - pads[i]);
  }
  return {of.graph.add("MaxPool", {of(given[0])},
                       {{"kernel_shape", size}, {"strides", stride}, {"pads", pads}})};
}

Values average_pool(Translator& of, const Call& call) {
  const auto& given = call.arguments;
  return {of.graph.add("AveragePool", {of(given[0])},
                       {{"kernel_shape", given[1].toIntVector()},
                        {"strides", given[2].toIntVector()},
                        {"pads", on_both_sides(given[3])},
                        {"ceil_mode", given[4].toBool() ? 1 : 0},
                        {"count_include_pad", given[5].toBool() ? 1 : 0}})};
}

// Where a map grows by other than a whole factor, runtimes round its rows' and columns' places
// differently.
Value gather_nearest(Translator& of, const at::Tensor& map, const at::Tensor& result) {
  Value value = of(map);
  for (const int64_t axis : {2, 3}) {
    const at::Tensor places = at::arange(map.size(axis), at::kFloat).view({1, 1, -1});
    value = of.graph.add(
        "Gather",
        {value, of(at::upsample_nearest1d(places, {result.size(axis)}).flatten(), at::kLong)},
        {{"axis", axis}});
  }
  return value;
}

Values upsample(Translator& of, const Call& call) {
  const auto sizes_of = [](const at::Tensor& map) { return at::tensor(map.sizes()); };
  const at::Tensor scales = sizes_of(call.results[0]) / sizes_of(call.arguments[0].toTensor());
  if (!scales.equal(scales.round()))
    return {gather_nearest(of, call.arguments[0].toTensor(), call.results[0])};
  return {of.graph.add("Resize", {of(call.arguments[0]), "", of(scales)},
                       {{"mode", "nearest"},
                        {"nearest_mode", "floor"},
                        {"coordinate_transformation_mode", "asymmetric"}})};
}

}  // namespace

const std::map<std::string, Rule>& all_rules() {
  static const std::map<std::string, Rule> rules{
      {"aten::add", arithmetic("Add")},
      {"aten::amax", reduction("ReduceMax")},
      {"aten::avg_pool2d", average_pool},
      {"aten::batch_norm", fold_batch_norm},
      {"aten::bmm", plain_binary("MatMul")},
      {"aten::cat", concatenate},
      {"aten::clamp", clip},
      {"aten::clamp_max", clip},
      {"aten::constant_pad_nd", pad},
      {"aten::contiguous", convert},
      {"aten::conv2d", convolve},
      {"aten::detach", convert},
      {"aten::div", arithmetic("Div")},
      {"aten::exp", unary("Exp")},
      {"aten::flatten", reshape},
      {"aten::ge", plain_binary("GreaterOrEqual")},
      {"aten::gelu", gelu},
      {"aten::grid_sampler", sample_grid},
      {"aten::hardsigmoid", hard_sigmoid},
      {"aten::hardswish", unary("HardSwish")},
      {"aten::hardtanh", clip},
      {"aten::index_select", index_select},
      {"aten::layer_norm", layer_norm},
      {"aten::leaky_relu", leaky_relu},
      {"aten::linear", linear},
      {"aten::lt", plain_binary("Less")},
      {"aten::max_pool2d", max_pool},
      {"aten::mean", reduction("ReduceMean")},
      {"aten::minimum", arithmetic("Min")},
      {"aten::mul", arithmetic("Mul")},
      {"aten::permute", permute},
      {"aten::relu", unary("Relu")},
      {"aten::reshape", reshape},
      {"aten::scaled_dot_product_attention", attention},
      {"aten::select", select},
      {"aten::sigmoid", unary("Sigmoid")},
      {"aten::silu", silu},
      {"aten::slice", slice},
      {"aten::softmax", softmax},
      {"aten::softplus", softplus},
      {"aten::sub", arithmetic("Sub")},
      {"aten::sum", sum},
      {"aten::take_along_dim", take_rows},
      {"aten::to", convert},
      {"aten::topk", top},
      {"aten::sort", sort},
      {"aten::unsqueeze", reshape},
      {"aten::upsample_nearest2d", upsample},
      {std::string(kNmsName), translate_nms},
      {std::string(kRoiAlignName), translate_roi_align},
      {std::string(kRowsName), translate_rows},
  };
  return rules;
}

}  // namespace boxwright::exporting
