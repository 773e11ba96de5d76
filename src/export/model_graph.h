#pragma once

#include "engine/model_file.h"
#include "export/export.h"
#include "export/graph.h"
#include "export/recorder.h"

namespace boxwright::exporting {

// Names of the inner values that the self-check reads. A choice's tensors are its arguments' and
// then its results.
constexpr const char* kCanvasProbe = "canvas";
std::string probe_name(size_t choice, size_t tensor);
std::vector<at::Tensor> tensors_of(const Call& choice);

// The recorded network and, unless it is raw, the steps before and after it.
class ModelGraph {
 public:
  ModelGraph(const TrainedModel& model, const ExportOptions& options);

  // To 8 bits, with the ranges that its maps have on these images.
  void quantize(std::span<const std::string> images, const Canvas& canvas, int threads);

  Graph graph(bool with_probes) const;

  Metadata metadata;

 private:
  struct Branch {
    Graph graph;
    std::vector<std::pair<Port, Value>> probes;
  };

  void add_branch(const TrainedModel& model, const ExportOptions& options, Size size);

  std::vector<Branch>
      branches_;  // The second is for portrait images, if they have their own canvas.
};

}  // namespace boxwright::exporting
