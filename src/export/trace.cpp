#include "export/trace.h"

#include "export/signature.h"

namespace boxwright::exporting {

Trace::Trace(const Model& model, const at::Tensor& images) {
  calls = record([&] { decoded = model.decode(model.forward({images, {}}, {})); });
  if (decoded.probabilities.defined()) raw[kProbabilities] = decoded.probabilities;
  for (const Call& call : calls) {
    if (call.name != kNmsName) continue;
    const auto& given = call.arguments;
    raw = {{kRawBoxes, given[0].toTensor()}, {kRawScores, given[1].toTensor()}};
    suppression = suppression_in(call);
  }
}

}  // namespace boxwright::exporting
