#pragma once

#include "export/model_graph.h"

namespace boxwright::exporting {

// Runs the graph in ONNX Runtime, and throws at the first stage that differs from the native model.
// Each native stage starts from the graph's own previous one, so a rounding error cannot grow into
// another choice of boxes, and the limits can be tight.
void check_against_model(const ModelGraph& made, const TrainedModel& model,
                         const ExportOptions& options, int threads);

}  // namespace boxwright::exporting
