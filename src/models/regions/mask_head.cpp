#include "models/regions/mask_head.h"

namespace boxwright {

void MaskOptions::describe(Schema& schema) {
  schema.field("side", side, "Bins along each side of a crop").between(2, 64);
  schema.field("doubles", doubles, "Whether a mask has twice as many");
  schema.field("width", width, "Channels in the mask head").multiple_of(8).between(8, 1024);
  schema.field("depth", depth, "Its 3 x 3 layers").between(1, 8);
  schema.field("weight", weight, "Weight of the mask loss beside the class loss").at_least(0);
}

MaskHead::MaskHead(const Scope& scope, const MaskOptions& options, int64_t inputs,
                   int64_t classes) {
  const int64_t width = options.width;
  for (int i = 0; i < options.depth; ++i)
    tower_.push_back(
        biased_conv(scope / "tower" / i, {i == 0 ? inputs : width, width, 3}, Activation::relu));
  if (options.doubles) {
    ConvLayer& layer =
        quarters_.emplace(plain_conv(scope / "quarters", {width, 4 * width}, {}, /*gain=*/2));
    layer.bias = (scope / "quarters").constant("bias", width, 0, Role::offset);
    layer.activation = Activation::relu;
  }
  const Scope last = (scope / "class").by_class();
  class_weights_ = last.weight({classes, width}, /*gain=*/0.1);
  class_biases_ = last.constant("bias", classes, 0, Role::offset);
}

at::Tensor MaskHead::operator()(const at::Tensor& crops, const at::Tensor& labels,
                                bool training) const {
  const int64_t side = crops.size(2);
  Chain layers = tower_;
  if (quarters_) layers.emplace_back(*quarters_).bias = quarters_->bias.repeat({4});
  const int64_t parts = quarters_ ? 2 : 1;
  const at::Tensor features =
      run(layers, crops, training)
          .permute({0, 2, 3, 1})
          .reshape({-1, parts * parts * side * side, class_weights_.size(1)})
          .to(class_weights_.scalar_type());
  const at::Tensor logits = at::bmm(features, class_weights_.index_select(0, labels).unsqueeze(2)) +
                            class_biases_.index_select(0, labels).reshape({-1, 1, 1});
  return logits.reshape({-1, side, side, parts, parts})
      .permute({0, 1, 3, 2, 4})
      .reshape({-1, parts * side, parts * side});
}

}  // namespace boxwright
