#include "models/necks/neck.h"

namespace boxwright {
namespace {

class ExtraLayers : public Neck {
 public:
  ExtraLayers(const Scope& scope, const Backbone& backbone, const ExtraLayerOptions& options) {
    first_level = kCoarsestLevel - 1;
    channels = backbone.channels(first_level);
    for (int i = 0; i < options.count; ++i) {
      const int64_t outputs = std::array{512, 256, 256, 128}.at(i);
      const int64_t half = outputs / 2;
      Chain& chain = extras_.emplace_back();
      const auto add = [&](const ConvShape& shape) {
        chain.push_back(conv_layer(scope / i / chain.size(), shape, Activation::relu6));
      };
      add({channels.back(), half});
      if (options.separable) add(depthwise(half, 3, 2));
      add(options.separable ? ConvShape{half, outputs} : ConvShape{half, outputs, 3, 2});
      channels.push_back(outputs);
    }
  }

  Maps operator()(Maps maps, bool training) const override {
    for (const Chain& extra : extras_) maps.push_back(run(extra, maps.back(), training));
    return maps;
  }

 private:
  std::vector<Chain> extras_;
};

}  // namespace

void ExtraLayerOptions::describe(Schema& schema) {
  schema.field("count", count, "Maps after the backbone's two").between(0, 4);
  schema.field("separable", separable, "Whether a 3 x 3 layer is a depthwise and a 1 x 1 one");
}

std::unique_ptr<Neck> ExtraLayerOptions::build(const Scope& scope, const Backbone& backbone) const {
  return std::make_unique<ExtraLayers>(scope, backbone, *this);
}

}  // namespace boxwright
