#pragma once

#include "engine/model_file.h"
#include "export/graph.h"

namespace boxwright::exporting {

// The bytes of an ONNX file, which has passed ONNX's checker.
std::string serialize(Graph graph, const Metadata& metadata);

}  // namespace boxwright::exporting
