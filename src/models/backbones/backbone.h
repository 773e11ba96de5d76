#pragma once

#include <memory>
#include <span>

#include "config/schema.h"
#include "models/layers.h"

namespace boxwright {

// A level's map has a stride of 2^level.
constexpr int kFinestLevel = 2;
constexpr int kCoarsestLevel = 5;

constexpr int64_t stride_of(int level) { return int64_t{1} << static_cast<unsigned>(level); }

using Maps = std::vector<at::Tensor>;  // Finest first.
using Channels = std::vector<int64_t>;

// The nearest multiple of 8 that loses no more than a tenth.
int64_t whole_channels(double wanted);

struct BackboneOptions {
  enum class Pixels : uint8_t { imagenet, centred, given };

  double width = 1;
  Pixels pixels = Pixels::imagenet;
  std::vector<double> given_mean{0, 0, 0};
  std::vector<double> given_deviation{1, 1, 1};
  double norm_epsilon = 1e-5;
  std::optional<double> norm_momentum;
  std::string activation = "own";

  void describe(Schema& schema);
  // The model's scope, with the backbone's own style.
  Scope scope_in(const Scope& model) const;

  int64_t widened(double channels) const { return whole_channels(channels * width); }
  // In levels of 0 to 255.
  std::array<double, 3> mean() const;
  std::array<double, 3> deviation() const;
};

// Some backbones end in a wide layer, which a classifier wants and most pyramids do not. SSD wants
// it too, and takes its stride-16 map from inside a block, where that is widest.
enum class Ending : uint8_t { maps, wide, classifier, ssd };

struct BackboneContext {
  Scope scope;
  BackboneOptions options;
  Ending ending = Ending::maps;
};

class Backbone {
 public:
  explicit Backbone(const BackboneContext& context) : options_(context.options) {}
  virtual ~Backbone() = default;

  // These two start at a level.
  Channels channels(int level) const {
    return {channels_.begin() + level - kFinestLevel, channels_.end()};
  }
  // Takes uint8 RGB [B, H, W, 3].
  Maps forward(const at::Tensor& images, bool training, at::ScalarType precision, int level,
               int last_level = kCoarsestLevel) const;
  // The layers that make a level's map from the one before, or the finest from scaled pixels.
  virtual at::Tensor stage(int level, at::Tensor map, bool training) const = 0;

  // If not 0, it has only so many maps. All have the finest stride, and each refines the one
  // before.
  virtual int stacks() const { return 0; }

  // From the last map to a classifier's features, [B, C].
  at::Tensor pool(const at::Tensor& map, bool training) const;
  int64_t pooled_channels() const {
    return after_pooling_.empty() ? channels_.back() : after_pooling_.back().outputs();
  }

 protected:
  static constexpr size_t kLevels = kCoarsestLevel - kFinestLevel + 1;

  Channels channels_ = Channels(kLevels);
  Chain after_pooling_;

 private:
  BackboneOptions options_;
};

struct BackboneKind {
  std::string name;
  std::string title;
  std::string weights;  // Its pretrained weights, as --weights takes them.
  std::function<std::unique_ptr<Backbone>(const BackboneContext&)> build;
  Settings settings;  // Those that its weights were trained with, where they are not the defaults.
  bool is_mobile = false;   // Made of depthwise layers, and best with a neck of the same.
  bool is_stacked = false;  // See Backbone::stacks. Only a family that asks for it gets it.
};

const std::vector<BackboneKind>& all_backbones();

std::vector<BackboneKind> mobile_backbones();
std::vector<BackboneKind> resnet_backbones();
std::vector<BackboneKind> resnet_v2_backbones();
std::vector<BackboneKind> darknet_backbones();
std::vector<BackboneKind> inception_backbones();
std::vector<BackboneKind> hourglass_backbones();
std::vector<BackboneKind> hgnet_backbones();

}  // namespace boxwright
