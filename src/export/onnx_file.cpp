#include "export/onnx_file.h"

#include <onnx/checker.h>
#include <onnx/onnx_pb.h>

namespace boxwright::exporting {
namespace {

// Old enough for TensorRT 8.6, OpenVINO 2023 and ONNX Runtime 1.13.
constexpr int kOpset = 17;
constexpr int kIrVersion = 8;

int type_code(at::ScalarType type) {
  static const std::map<at::ScalarType, int> codes{
      {at::kFloat, onnx::TensorProto::FLOAT}, {at::kHalf, onnx::TensorProto::FLOAT16},
      {at::kChar, onnx::TensorProto::INT8},   {at::kByte, onnx::TensorProto::UINT8},
      {at::kInt, onnx::TensorProto::INT32},   {at::kLong, onnx::TensorProto::INT64},
      {at::kBool, onnx::TensorProto::BOOL}};
  return codes.at(type);
}

void write(const Graph& graph, onnx::GraphProto& proto);

struct AttributeWriter {
  onnx::AttributeProto& proto;

  void operator()(int64_t value) const {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(value);
  }
  void operator()(at::ScalarType type) const { (*this)(int64_t{type_code(type)}); }
  void operator()(double value) const {
    proto.set_type(onnx::AttributeProto::FLOAT);
    proto.set_f(static_cast<float>(value));
  }
  void operator()(const std::string& value) const {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(value);
  }
  void operator()(const std::shared_ptr<Graph>& graph) const {
    proto.set_type(onnx::AttributeProto::GRAPH);
    write(*graph, *proto.mutable_g());
  }
  void operator()(const Integers& values) const {
    proto.set_type(onnx::AttributeProto::INTS);
    proto.mutable_ints()->Assign(values.begin(), values.end());
  }
};

void write(const Node& node, onnx::NodeProto& proto) {
  proto.set_op_type(node.op);
  proto.set_name(node.outputs[0]);
  for (const Value& value : node.inputs) proto.add_input(value);
  for (const Value& value : node.outputs) proto.add_output(value);
  for (const auto& [name, value] : node.attributes) {
    onnx::AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(name);
    std::visit(AttributeWriter{attribute}, value);
  }
}

void write(const Port& port, onnx::ValueInfoProto& proto) {
  proto.set_name(port.name);
  onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(type_code(port.type));
  type.mutable_shape();
  for (const Dimension& dimension : port.shape) {
    onnx::TensorShapeProto::Dimension& side = *type.mutable_shape()->add_dim();
    if (const auto* length = std::get_if<int64_t>(&dimension)) {
      side.set_dim_value(*length);
    } else {
      side.set_dim_param(std::get<std::string>(dimension));
    }
  }
}

void write(const Value& name, const at::Tensor& tensor, onnx::TensorProto& proto) {
  const at::Tensor dense = tensor.contiguous();
  proto.set_name(name);
  proto.set_data_type(type_code(dense.scalar_type()));
  for (const int64_t side : dense.sizes()) proto.add_dims(side);
  proto.set_raw_data(static_cast<const char*>(dense.const_data_ptr()), dense.nbytes());
}

void write(const Graph& graph, onnx::GraphProto& proto) {
  proto.set_name("boxwright");
  for (const Port& port : graph.inputs) write(port, *proto.add_input());
  for (const Port& port : graph.outputs) write(port, *proto.add_output());
  for (const Node& node : graph.nodes) write(node, *proto.add_node());
  for (const auto& [name, tensor] : graph.constants) write(name, tensor, *proto.add_initializer());
}

}  // namespace

std::string serialize(Graph graph, const Metadata& metadata) {
  graph.prune();
  onnx::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("boxwright");
  model.add_opset_import()->set_version(kOpset);
  for (const auto& [key, value] : metadata) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  write(graph, *model.mutable_graph());
  onnx::checker::check_model(model);
  return model.SerializeAsString();
}

}  // namespace boxwright::exporting
