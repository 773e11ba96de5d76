// Winograd's F(2x2, 3x3), from Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks":
// 16 products for a 2x2 tile of outputs in place of 36. Larger tiles lose too many digits in bf16.

#include <array>

#include "ops/cpu/simd/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd/matrix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {
namespace {

constexpr Index kPoints = 16;

// Each transform is written for one dimension, and applied along both.
struct InputTransform {
  static constexpr Index kIn = 4, kOut = 4;
  static HWY_INLINE void apply(const Vector* d, Vector* out) {
    out[0] = hn::Sub(d[0], d[2]);
    out[1] = hn::Add(d[1], d[2]);
    out[2] = hn::Sub(d[2], d[1]);
    out[3] = hn::Sub(d[1], d[3]);
  }
};

struct FilterTransform {
  static constexpr Index kIn = 3, kOut = 4;
  static HWY_INLINE void apply(const Vector* g, Vector* out) {
    const Vector half = hn::Set(kFloats, 0.5F);
    const Vector ends = hn::Mul(hn::Add(g[0], g[2]), half);
    out[0] = g[0];
    out[1] = hn::MulAdd(g[1], half, ends);
    out[2] = hn::NegMulAdd(g[1], half, ends);
    out[3] = g[2];
  }
};

struct OutputTransform {
  static constexpr Index kIn = 4, kOut = 2;
  static HWY_INLINE void apply(const Vector* m, Vector* out) {
    out[0] = hn::Add(hn::Add(m[0], m[1]), m[2]);
    out[1] = hn::Sub(hn::Sub(m[1], m[2]), m[3]);
  }
};

struct OutputAdjoint {
  static constexpr Index kIn = 2, kOut = 4;
  static HWY_INLINE void apply(const Vector* y, Vector* out) {
    out[0] = y[0];
    out[1] = hn::Add(y[0], y[1]);
    out[2] = hn::Sub(y[0], y[1]);
    out[3] = hn::Neg(y[1]);
  }
};

struct FilterAdjoint {
  static constexpr Index kIn = 4, kOut = 3;
  static HWY_INLINE void apply(const Vector* u, Vector* out) {
    const Vector half = hn::Set(kFloats, 0.5F);
    const Vector middle = hn::Add(u[1], u[2]);
    out[0] = hn::MulAdd(middle, half, u[0]);
    out[1] = hn::Mul(hn::Sub(u[1], u[2]), half);
    out[2] = hn::MulAdd(middle, half, u[3]);
  }
};

// `read(index)` and `write(index, vector)` count through their squares row by row.
template <class Transform, class Read, class Write>
HWY_INLINE void transform_square(const Read& read, const Write& write) {
  constexpr Index kIn = Transform::kIn;
  constexpr Index kOut = Transform::kOut;
  Vector across[kIn][kOut];
  BOXWRIGHT_UNROLL for (Index y = 0; y < kIn; ++y) {
    Vector row[kIn];
    BOXWRIGHT_UNROLL for (Index x = 0; x < kIn; ++x) row[x] = read(y * kIn + x);
    Transform::apply(row, across[y]);
  }
  BOXWRIGHT_UNROLL for (Index x = 0; x < kOut; ++x) {
    Vector column[kIn];
    Vector result[kOut];
    BOXWRIGHT_UNROLL for (Index y = 0; y < kIn; ++y) column[y] = across[y][x];
    Transform::apply(column, result);
    BOXWRIGHT_UNROLL for (Index y = 0; y < kOut; ++y) write(y * kOut + x, result[y]);
  }
}

Index tile_count(const FeatureMap& map) {
  return map.batch * divide_up(map.height, 2) * divide_up(map.width, 2);
}

// Tiles in a block: wide layers need more of them to repay a pass over their weights.
Index block_tiles(Index channels) { return std::clamp(channels / 2, Index{48}, Index{128}); }

// The pixels of the square that is centred on a tile. Those outside the map are `outside`.
template <Index kSide, class T>
HWY_INLINE std::array<T*, kSide * kSide> pixels_of(const FeatureMap& map, Index tile, T* outside) {
  const Index across = divide_up(map.width, 2);
  const Index down = divide_up(map.height, 2);
  const Index left = tile % across * 2 - (kSide - 2) / 2;
  const Index top = tile / across % down * 2 - (kSide - 2) / 2;
  T* const image = pixel_at<T>(map, tile / across / down * map.height * map.width);
  std::array<T*, kSide * kSide> pixels;
  BOXWRIGHT_UNROLL for (Index i = 0; i < kSide * kSide; ++i) {
    const Index x = left + i % kSide;
    const Index y = top + i / kSide;
    const bool inside = x >= 0 && x < map.width && y >= 0 && y < map.height;
    pixels[i] = inside ? image + (y * map.width + x) * map.channels : outside;
  }
  return pixels;
}

// Transforms tiles of a map into a matrix of [tiles, channels] for each point.
template <class Transform, class T>
void transform_tiles(const FeatureMap map, Index first, Index count, const MatrixStack<T>& points) {
  const auto zeros = Scratch<T>::zeros(map.channels);
  const Index point_stride = points.matrix_size();
  for (Index tile = 0; tile < count; ++tile) {
    const auto pixels = pixels_of<Transform::kIn>(map, first + tile, zeros.data());
    T* const row = points.at(0, tile);
    for (Index c = 0; c < map.channels; c += kLanes) {
      transform_square<Transform>([&](Index i) HWY_ATTR { return load(pixels[i] + c); },
                                  [&](Index point, Vector value)
                                      HWY_ATTR { store(value, row + point * point_stride + c); });
    }
  }
}

template <class T>
void write_tiles(const MatrixStack<float>& points, Index first, Index count, const FeatureMap map) {
  const Scratch<T> discarded(map.channels);
  const Index point_stride = points.matrix_size();
  for (Index tile = 0; tile < count; ++tile) {
    const auto pixels = pixels_of<2>(map, first + tile, discarded.data());
    const float* const row = points.at(0, tile);
    for (Index c = 0; c < map.channels; c += kLanes) {
      transform_square<OutputTransform>(
          [&](Index point) HWY_ATTR { return load(row + point * point_stride + c); },
          [&](Index i, Vector value) HWY_ATTR { store(value, pixels[i] + c); });
    }
  }
}

// The input's gradient is the same convolution with the filter turned round and transposed.
template <class T>
void convolve(const FeatureMap& from, const float* weights, SumOver sum_over,
              const FeatureMap& to) {
  const bool is_forward = sum_over == SumOver::inputs;
  const Index inputs = (is_forward ? from : to).channels;
  const Index outputs = (is_forward ? to : from).channels;
  const auto filters = pack_weights<T>(
      kPoints, outputs, inputs, sum_over, [=](Index output, T* row, Index point_stride) HWY_ATTR {
        const float* first_tap = weights + (output * 9 + (is_forward ? 0 : 8)) * inputs;
        const Index tap_stride = is_forward ? inputs : -inputs;
        for (Index c = 0; c < inputs; c += kLanes) {
          transform_square<FilterTransform>(
              [&](Index tap) HWY_ATTR { return load(first_tap + tap * tap_stride + c); },
              [&](Index point, Vector value)
                  HWY_ATTR { store(value, row + point * point_stride + c); });
        }
      });

  const Index block = block_tiles(std::max(inputs, outputs));
  run_tasks(tile_count(to), [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    const MatrixStack<T> factors(kPoints, block, from.channels);
    const MatrixStack<float> products(kPoints, block, to.channels);
    Lookahead nothing;
    for (Index first = begin; first < end; first += block) {
      const Index count = std::min(block, end - first);
      transform_tiles<InputTransform>(from, first, count, factors);
      for (Index point = 0; point < kPoints; ++point) {
        multiply<T, Update::replace>(left_of(factors[point]), filters[point],
                                     {count, to.channels, words_for<T>(from.channels)},
                                     products[point], nothing);
      }
      write_tiles<T>(products, first, count, to);
    }
  });
}

template <class T>
void weight_gradient(const FeatureMap& input, const FeatureMap& output_gradient, float* gradient) {
  const Index inputs = input.channels;
  const Index outputs = output_gradient.channels;
  const Index block = 2 * block_tiles(std::max(inputs, outputs));
  const Index stride = spread_stride(inputs);
  const Index point_stride = spread_stride(outputs * stride);
  std::vector<Scratch<float>> sums(task_count(tile_count(input)));
  run_tasks(tile_count(input), [&](Index task, Index begin, Index end) HWY_ATTR {
    sums[task] = Scratch<float>(kPoints * point_stride);
    const MatrixStack<T> factors(kPoints, block, inputs);
    const MatrixStack<T> gradients(kPoints, block, outputs);
    const WeightGradientProduct<T> product(block, outputs, inputs);
    Lookahead nothing;
    for (Index first = begin; first < end; first += block) {
      const Index count = std::min(block, end - first);
      transform_tiles<InputTransform>(input, first, count, factors);
      transform_tiles<OutputAdjoint>(output_gradient, first, count, gradients);
      for (Index point = 0; point < kPoints; ++point) {
        product.run(gradients[point], factors[point], count,
                    {sums[task].data() + point * point_stride, stride}, first == begin, nothing);
      }
    }
  });

  run_tasks(outputs, [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    for (Index output = begin; output < end; ++output) {
      for (Index c = 0; c < inputs; c += kLanes) {
        transform_square<FilterAdjoint>(
            [&](Index point) HWY_ATTR {
              return sum_over_tasks(sums, point * point_stride + output * stride + c);
            },
            [&](Index tap, Vector value)
                HWY_ATTR { store(value, gradient + (output * 9 + tap) * inputs + c); });
      }
    }
  });
}

}  // namespace

void run_winograd(const FeatureMap& from, const float* weights, bool is_forward,
                  const FeatureMap& to) {
  BOXWRIGHT_FOR_ELEMENT(from, convolve, from, weights,
                        is_forward ? SumOver::inputs : SumOver::outputs, to);
}

void run_winograd_weights(const FeatureMap& input, const FeatureMap& output_gradient,
                          float* gradient) {
  BOXWRIGHT_FOR_ELEMENT(input, weight_gradient, input, output_gradient, gradient);
}

}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boxwright::ops::simd {

HWY_EXPORT(run_winograd);
HWY_EXPORT(run_winograd_weights);

void winograd_forward(const FeatureMap& input, const float* weights, const FeatureMap& output) {
  HWY_DYNAMIC_DISPATCH(run_winograd)(input, weights, true, output);
}

void winograd_input_gradient(const FeatureMap& output_gradient, const float* weights,
                             const FeatureMap& input_gradient) {
  HWY_DYNAMIC_DISPATCH(run_winograd)(output_gradient, weights, false, input_gradient);
}

void winograd_weight_gradient(const FeatureMap& input, const FeatureMap& output_gradient,
                              float* weight_gradient) {
  HWY_DYNAMIC_DISPATCH(run_winograd_weights)(input, output_gradient, weight_gradient);
}

}  // namespace boxwright::ops::simd
#endif
