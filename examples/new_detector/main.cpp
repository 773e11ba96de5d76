// A detector with a single map, added from outside. The program has all of Boxwright's commands.

#include "comm/tensors.h"
#include "front/program.h"
#include "models/heads.h"
#include "models/losses.h"
#include "models/presets.h"
#include "models/suppression.h"
#include "ops/assign.h"

namespace {

using namespace boxwright;

constexpr int kLevel = 4;
constexpr int64_t kStride = stride_of(kLevel);

// Each becomes `model.<name>` in config files, on the command line and in model files.
struct SingleOptions {
  int width = 64;
  SuppressionOptions suppression;

  void describe(Schema& schema) {
    schema.field("width", width, "Channels in the head").multiple_of(8).between(8, 512);
    suppression.describe(schema);
  }
};

Chain make_layer(const Scope& scope, int64_t inputs, const SingleOptions& options) {
  return {
      conv_layer(scope, {.inputs = inputs, .outputs = options.width, .size = 3}, Activation::relu)};
}

class Single : public Model {
 public:
  Single(const ModelContext& context, const SingleOptions& options)
      : rule_(options.suppression.rule(context.max_detections)),
        backbone_(context.make_backbone(Ending::maps)),
        fine_(make_layer(context.scope / "fine", backbone_->channels(kLevel)[0], options)),
        coarse_(make_layer(context.scope / "coarse", backbone_->channels(kLevel)[1], options)),
        classes_(context.scope / "classes", Answers::Form::pointwise, options.width, 1,
                 context.classes, rare_logit(context.classes), {.groups = 1}),
        edges_(context.scope / "edges", Answers::Form::pointwise, options.width, 1, 4) {}

  NamedTensors forward(const Batch& batch, Mode mode) const override {
    const Maps maps = backbone_->forward(batch.images, mode.training, mode.precision, kLevel);
    const at::Tensor map = run(fine_, maps[0], mode.training) +
                           upsampled(run(coarse_, maps[1], mode.training), maps[0]);
    const at::Tensor points = (cells_of(map) + 0.5) * kStride;  // [N, 2]
    const at::Tensor reach =
        at::softplus(edges_({}, map, mode.training)) * (2 * kStride);  // [B, N, 4]
    return {{"logits", classes_({}, map, mode.training)},
            {"boxes", at::cat({points - reach.slice(2, 0, 2), points + reach.slice(2, 2, 4)}, 2)},
            {"points", points}};
  }

  NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const override {
    const at::Tensor& logits = outputs.at("logits");  // [B, N, C]
    const at::Tensor& boxes = outputs.at("boxes");
    const auto [object, quality] = ops::assign_aligned(
        boxes.detach(), logits.detach().sigmoid(), outputs.at("points"), targets.objects,
        {.points_per_object = 5, .score_power = 0.5, .iou_power = 2, .least_side = kStride + 1});
    // A background point takes the first object, which its quality of zero cancels.
    const at::Tensor row = object.clamp_min(0).unsqueeze(2);
    const at::Tensor labels = targets.objects.labels.unsqueeze(2).take_along_dim(row, 1);
    const at::Tensor scores = at::zeros_like(logits).scatter_(2, labels, quality.unsqueeze(2));
    const at::Tensor overlaps =
        ops::generalized_iou(boxes, targets.objects.boxes.take_along_dim(row, 1));
    const at::Tensor total = comm::total(quality.sum()).clamp_min(1);  // Over all ranks.
    return {{"class", quality_focal_loss(logits, scores).sum() / total},
            {"box", 2 * ((1 - overlaps) * quality).sum() / total}};
  }

  Decoded decode(const NamedTensors& outputs) const override {
    return {ops::nms(outputs.at("boxes"), outputs.at("logits").sigmoid(), rule_)};
  }

 private:
  ops::Suppression rule_;
  std::unique_ptr<Backbone> backbone_;
  Chain fine_;
  Chain coarse_;
  Answers classes_;
  Answers edges_;
};

}  // namespace

int main(int count, char** arguments) {
  add_presets(Preset{"single", "Detector with a single map", family_of<Single>(SingleOptions())}
                  .on_every_backbone({"mobilenetv2"}));
  return run_program(count, arguments);
}
