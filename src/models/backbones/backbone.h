#pragma once

#include <array>
#include <memory>
#include <span>

#include "models/parameters.h"

namespace boxwright {

// The strides of a backbone's maps, finest first.
constexpr std::array<int64_t, 3> kBackboneStrides{8, 16, 32};

class Backbone {
 public:
  using Maps = std::array<at::Tensor, kBackboneStrides.size()>;
  using Channels = std::array<int64_t, kBackboneStrides.size()>;

  // Some backbones end in a wide layer that only a classifier wants.
  enum class Ending : uint8_t { maps, classifier };

  virtual ~Backbone() = default;

  virtual Channels channels() const = 0;
  // Takes uint8 RGB [B, H, W, 3].
  Maps forward(const at::Tensor& images, bool training, at::ScalarType precision) const;

 private:
  virtual Maps forward_normalized(const at::Tensor& input, bool training) const = 0;
};

struct BackboneKind {
  const char* name;
  const char* title;
  const char* weights;  // Its pretrained weights, as --weights takes them.
  std::unique_ptr<Backbone> (*build)(const Scope& scope, Backbone::Ending ending);
};

std::span<const BackboneKind> all_backbones();

std::unique_ptr<Backbone> make_mobilenet_v2(const Scope& scope, Backbone::Ending ending);
std::unique_ptr<Backbone> make_resnet(const Scope& scope, bool has_bottlenecks,
                                      const std::array<size_t, 4>& depths);

}  // namespace boxwright
