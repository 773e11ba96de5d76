#pragma once

// The vector kernels, on raw channels-last memory. Highway picks the instruction set at run time.
//
// Between the layers of a chain only a convolution's raw output is stored. Its reader applies the
// normalisation and activation while loading it, and does the same for their gradients.

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

namespace boxwright::ops::simd {

using Index = int64_t;

// Every per-channel array is padded with zeros to this many floats, the widest vector.
constexpr Index kChannelPadding = 16;

// Maps have a multiple of this many channels, except for a network's input.
constexpr Index kChannelStep = 8;

constexpr Index divide_up(Index value, Index step) { return (value + step - 1) / step; }
constexpr Index round_up(Index value, Index step) { return divide_up(value, step) * step; }
constexpr Index padded(Index channels) { return round_up(channels, kChannelPadding); }

enum class Element : uint8_t { f32, bf16 };

// [batch, height, width, channels], dense.
struct FeatureMap {
  void* data = nullptr;
  Element element = Element::f32;
  Index batch = 0;
  Index height = 0;
  Index width = 0;
  Index channels = 0;

  Index pixels() const { return batch * height * width; }
};

enum class Curve : uint8_t { clamp, leaky, hard_swish, silu };
constexpr float kLeak = 0.01F;

// Stands for curve(raw * scale + shift), times its image's gates if it has any.
struct Activated {
  FeatureMap raw;
  const float* scale = nullptr;
  const float* shift = nullptr;
  float low = 0;  // The clamp's bounds.
  float high = 0;
  bool is_identity = false;
  Curve curve = Curve::clamp;
  const float* gates = nullptr;  // [batch, channels]
};

// Stands for the gradient of a raw output: gated * per_gradient + raw * per_raw + constant.
// `gated` is the gradient before the activation; the rest is batch normalisation's backward pass.
struct RawGradient {
  FeatureMap gated;
  FeatureMap raw;
  const float* per_gradient = nullptr;
  const float* per_raw = nullptr;
  const float* constant = nullptr;
};

// Two totals for each channel, over all pixels, which a kernel adds to. Null if not wanted.
// Forward: of raw and raw^2. Backward: of gated and gated * raw.
struct ChannelTotals {
  double* plain = nullptr;
  double* times_raw = nullptr;
};

// fp32 weights, as [output channels, size, size, input channels of a group].
struct Filter {
  const float* weights = nullptr;
  Index size = 1;
  Index stride = 1;
  Index top = 0;  // The padding above the map and to its left. The rest is what the output needs.
  Index left = 0;
};

struct ForwardPass {
  Activated input;
  Filter filter;
  FeatureMap output;
  ChannelTotals output_totals;
  Activated finish;  // If it has a scale, a depthwise output is stored with this clamp applied.
};

struct BackwardPass {
  Activated input;
  Filter filter;
  RawGradient output_gradient;
  float* weight_gradient = nullptr;
  FeatureMap input_gradient;   // No data if not wanted.
  ChannelTotals input_totals;  // If wanted, the input's gradient is gated as well.
  // For a 1x1 layer with an excited input: each image's sums of that times its gradient, [batch,
  // channels].
  float* excited_sums = nullptr;
};

// Convolution as a matrix product. Unless it is 1x1 with stride 1, the input must be an identity
// and gets no gradient, which suits a network's first layer.
void matrix_conv_forward(const ForwardPass& pass);
void matrix_conv_backward(const BackwardPass& pass);

// Sizes 3 and 5, strides 1 and 2, padded by size / 2 or, at stride 2, by one less.
void depthwise_forward(const ForwardPass& pass);
void depthwise_backward(const BackwardPass& pass);

// 3x3, stride 1, padded by 1, with channels in multiples of kWinogradChannels.
constexpr Index kWinogradChannels = 32;
void winograd_forward(const FeatureMap& input, const float* weights, const FeatureMap& output);
void winograd_input_gradient(const FeatureMap& output_gradient, const float* weights,
                             const FeatureMap& input_gradient);
void winograd_weight_gradient(const FeatureMap& input, const FeatureMap& output_gradient,
                              float* weight_gradient);

// Whole passes over a map, for the ends of a chain and for convolutions that fuse nothing.
// A residual, if it has data, is added before the clamp.
void write_activated(const Activated& input, const FeatureMap& residual, const FeatureMap& output);
void write_raw_gradient(const RawGradient& gradient, const FeatureMap& output);
void add_moments(const FeatureMap& raw, const ChannelTotals& totals);
// Multiplies the gradient by the slope of `gate`. `gated` may be `gradient`, or have no data.
void gate_gradient(const FeatureMap& gradient, const Activated& gate, const FeatureMap& raw,
                   const FeatureMap& gated, const ChannelTotals& totals);

// Squeeze-and-excitation's passes. The first gives each image's sums of the ungated input, as
// [batch, kSumsPerImage, channels].
constexpr Index kSumsPerImage = 8;
void sum_by_image(const Activated& input, float* sums);
// Makes a gradient (gradient * gates + offsets) * slope, with an offset for each gate.
void gate_excited_gradient(const FeatureMap& gradient, const Activated& input, const float* offsets,
                           const ChannelTotals& totals);

// curve(the sum of maps of one shape, each times its weight).
constexpr Index kMostFused = 3;
struct Fusion {
  std::vector<FeatureMap> maps;
  const float* weights = nullptr;
  Activated activation;  // Only its curve and bounds count.
};
void fuse_forward(const Fusion& fusion, const FeatureMap& output);
void fuse_backward(const Fusion& fusion, const FeatureMap& output_gradient,
                   const std::vector<FeatureMap>& map_gradients, float* weight_gradients);

// Rows of logits, each with the column that should be on, or a negative number if none should.
struct FocalRows {
  const float* logits = nullptr;
  const int64_t* labels = nullptr;
  Index rows = 0;
  Index classes = 0;
  float on_weight = 0;
  float off_weight = 0;
  float gamma = 0;
  float smoothing = 0;
};
// The slope of the loss at each logit comes with it, unless `slopes` is null.
void focal_losses(const FocalRows& rows, float* row_losses, float* slopes);

// 3x3 windows with stride 2, padded by 0 or 1. `choices` holds a byte for each output value.
void max_pool_forward(const FeatureMap& input, const Filter& window, const FeatureMap& output,
                      uint8_t* choices);
void max_pool_backward(const FeatureMap& output_gradient, const Filter& window,
                       const uint8_t* choices, const FeatureMap& input_gradient);

// The cells that one bin of RoIAlign reads along one side, each once, and their weights.
struct BinTaps {
  static constexpr Index kMost = 8;

  Index count = 0;
  std::array<int32_t, kMost> cells{};
  std::array<float, kMost> weights{};
};

struct CropPlan {
  Index side = 0;
  std::vector<Index> images;  // These two are by crop.
  std::vector<Index> maps;
  std::vector<BinTaps> taps;  // For each crop, its rows' and then its columns'.
};

void roi_align_forward(const CropPlan& plan, const std::vector<FeatureMap>& maps,
                       const FeatureMap& crops);
// Adds to fp32 gradients. Each value's sum has one order, whatever the number of threads.
void roi_align_backward(const CropPlan& plan, const FeatureMap& crop_gradients,
                        const std::vector<FeatureMap>& map_gradients);

// Deformable attention, in fp32. It adds to its output, and to the values' gradient. One thread has
// each head of each image, so that no sum depends on the threads.
struct Deformable {
  struct Point {
    Index first_pixel, height, width;  // Of its map.
  };

  Index images = 0;
  Index pixels = 0;
  Index queries = 0;
  Index heads = 0;
  Index channels = 0;  // Of one head.
  std::vector<Point> points;
  const float* values = nullptr;
  const float* places = nullptr;
  const float* weights = nullptr;
};

struct DeformableGradients {
  const float* output;
  float* values;
  float* places;
  float* weights;
};

void deformable_forward(const Deformable& job, float* output);
void deformable_backward(const Deformable& job, const DeformableGradients& gradients);

// Whether the chosen instruction set multiplies bf16 itself, and whether it comes with AMX.
bool has_native_bf16();
bool has_matrix_unit();

// Splits 0..count-1 into one run for each task, on LibTorch's threads. The split depends only on
// the count and the number of threads, so sums over tasks repeat exactly.
Index task_count(Index count);
void run_tasks(Index count, const std::function<void(Index task, Index begin, Index end)>& work);

}  // namespace boxwright::ops::simd
