#pragma once

#include "export/model_graph.h"

namespace boxwright::exporting {

// Runs the graph in ONNX Runtime, and throws at the first stage that differs from the native model.
// The model adopts the outcome of each of the graph's choices, so a rounding error cannot grow into
// other boxes, and the limits can be tight.
void check_against_model(const ModelGraph& made, const TrainedModel& model,
                         const ExportOptions& options, int threads);

}  // namespace boxwright::exporting
