#pragma once

#include "engine/model_file.h"
#include "export/export.h"
#include "export/graph.h"

namespace boxwright::exporting {

constexpr const char* kCanvasProbe = "canvas";

struct ModelGraph {
  Graph graph;
  Metadata metadata;
  // Inner values that the self-check reads: the canvas, and a raw export's outputs.
  std::vector<std::pair<Port, Value>> probes;
};

// The recorded network and, unless it is raw, the steps before and after it.
ModelGraph make_graph(const TrainedModel& model, const ExportOptions& options);

}  // namespace boxwright::exporting
