#pragma once

#include "models/anchor_loss.h"
#include "models/heads.h"
#include "models/necks/neck.h"
#include "models/suppression.h"

namespace boxwright {

struct AnchorDetectorOptions {
  double norm_epsilon = 1e-3;
  bool clips_after_nms = false;
  HeadOptions head;
  AnchorOptions anchors;
  BoxCoder coder;
  AnchorLoss loss;
  SuppressionOptions suppression;

  void describe_after_neck(Schema& schema);
};

// SSD, RetinaNet and EfficientDet: a neck's maps, and for each anchor of each a class and a box.
class AnchorDetector : public Model {
 public:
  // `Options` are those of the detector, with a `neck`.
  template <class Options>
  AnchorDetector(const ModelContext& context, const Options& options)
      : AnchorDetector(context, options, options.neck.ending(),
                       [&](const Scope& scope, const Backbone& backbone) {
                         return options.neck.build(scope, backbone);
                       }) {}

  NamedTensors forward(const Batch& batch, Mode mode) const override;
  NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const override;
  Decoded decode(const NamedTensors& outputs) const override;

 private:
  using MakeNeck = std::function<std::unique_ptr<Neck>(const Scope&, const Backbone&)>;

  AnchorDetector(const ModelContext& context, AnchorDetectorOptions options, Ending ending,
                 const MakeNeck& make_neck);
  std::vector<int64_t> anchors_per_cell() const;
  std::vector<at::Tensor> logits_in(const NamedTensors& outputs) const;

  AnchorDetectorOptions options_;
  int64_t max_detections_;
  std::unique_ptr<Backbone> backbone_;
  std::unique_ptr<Neck> neck_;
  Anchors anchors_;
  AnchorHeads heads_;
};

template <class NeckOptions>
struct WithNeck : AnchorDetectorOptions {
  NeckOptions neck;

  void describe(Schema& schema) {
    schema.group("neck", neck);
    describe_after_neck(schema);
  }
};

}  // namespace boxwright
