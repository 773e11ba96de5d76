// Winograd's convolution, from Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks".
// A 2x2 tile of outputs takes 16 products in place of 36, and a 4x4 one 36 in place of 144.

#include <array>
#include <utility>

#include "ops/cpu/simd/kernels.h"
#include "ops/cpu/simd/winograd_tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd/matrix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {
namespace {

// Its loops unroll, so that zeros cost nothing and ones no multiplication.
template <auto kMatrix>
HWY_INLINE Vector row_times(Index row, const Vector* values) {
  Vector sum = hn::Zero(kFloats);
  bool is_first = true;
  BOXWRIGHT_UNROLL for (Index i = std::ssize(kMatrix[0]) - 1; i >= 0; --i) {
    const float factor = kMatrix[row][i];
    if (factor == 0) continue;
    const Vector all = hn::Set(kFloats, factor);
    if (std::exchange(is_first, false)) {
      sum = factor == 1 ? values[i] : hn::Mul(values[i], all);
    } else if (factor == 1 || factor == -1) {
      sum = factor == 1 ? hn::Add(sum, values[i]) : hn::Sub(sum, values[i]);
    } else {
      sum = hn::MulAdd(values[i], all, sum);
    }
  }
  return sum;
}

// Applies a transform along both dimensions. `read(index)` and `write(index, vector)` count through
// their squares row by row.
template <auto kMatrix, class Read, class Write>
HWY_INLINE void transform_square(const Read& read, const Write& write) {
  constexpr Index kIn = kMatrix[0].size();
  constexpr Index kOut = kMatrix.size();
  Vector across[kOut][kIn];
  BOXWRIGHT_UNROLL for (Index y = 0; y < kIn; ++y) {
    Vector row[kIn];
    BOXWRIGHT_UNROLL for (Index x = 0; x < kIn; ++x) row[x] = read(y * kIn + x);
    BOXWRIGHT_UNROLL for (Index x = 0; x < kOut; ++x) across[x][y] = row_times<kMatrix>(x, row);
  }
  BOXWRIGHT_UNROLL for (Index x = 0; x < kOut; ++x) {
    BOXWRIGHT_UNROLL for (Index y = 0; y < kOut; ++y) {
      write(y * kOut + x, row_times<kMatrix>(y, across[x]));
    }
  }
}

// Tiles in a block: wide layers need more of them to repay a pass over their weights.
Index block_tiles(Index channels) { return std::clamp(channels / 2, Index{48}, Index{128}); }

// The pixels of the square that is centred on a tile. Those outside the map are `outside`.
template <class Tile, Index kSide, class T>
HWY_INLINE std::array<T*, kSide * kSide> pixels_of(const FeatureMap& map, Index tile, T* outside) {
  const Index across = divide_up(map.width, Tile::kSide);
  const Index down = divide_up(map.height, Tile::kSide);
  const Index left = tile % across * Tile::kSide - (kSide - Tile::kSide) / 2;
  const Index top = tile / across % down * Tile::kSide - (kSide - Tile::kSide) / 2;
  T* const image = pixel_at<T>(map, tile / across / down * map.height * map.width);
  std::array<T*, kSide * kSide> pixels;
  for (Index i = 0; i < kSide * kSide; ++i) {
    const Index x = left + i % kSide;
    const Index y = top + i / kSide;
    const bool inside = x >= 0 && x < map.width && y >= 0 && y < map.height;
    pixels[i] = inside ? image + (y * map.width + x) * map.channels : outside;
  }
  return pixels;
}

// Transforms tiles of a map into a matrix of [tiles, channels] for each point.
template <class Tile, auto kMatrix, class T>
void transform_tiles(const FeatureMap map, Index first, Index count, const MatrixStack<T>& points) {
  const auto zeros = Scratch<T>::zeros(map.channels);
  const Index point_stride = points.matrix_size();
  for (Index tile = 0; tile < count; ++tile) {
    const auto pixels = pixels_of<Tile, kMatrix[0].size()>(map, first + tile, zeros.data());
    T* const row = points.at(0, tile);
    for (Index c = 0; c < map.channels; c += kLanes) {
      transform_square<kMatrix>(
          [&](Index i) BOXWRIGHT_INLINE_LAMBDA { return load(pixels[i] + c); },
          [&](Index point, Vector value)
              BOXWRIGHT_INLINE_LAMBDA { store(value, row + point * point_stride + c); });
    }
  }
}

template <class Tile, class T>
void write_tiles(const MatrixStack<float>& points, Index first, Index count, const FeatureMap map) {
  const Scratch<T> discarded(map.channels);
  const Index point_stride = points.matrix_size();
  for (Index tile = 0; tile < count; ++tile) {
    const auto pixels = pixels_of<Tile, Tile::kSide>(map, first + tile, discarded.data());
    const float* const row = points.at(0, tile);
    for (Index c = 0; c < map.channels; c += kLanes) {
      transform_square<Tile::kOutput>(
          [&](Index point) BOXWRIGHT_INLINE_LAMBDA { return load(row + point * point_stride + c); },
          [&](Index i, Vector value) BOXWRIGHT_INLINE_LAMBDA { store(value, pixels[i] + c); });
    }
  }
}

// The input's gradient is the same convolution with the filter turned round and transposed.
template <class T, class Tile = SmallTile>
void convolve(const FeatureMap& from, const float* weights, SumOver sum_over,
              const FeatureMap& to) {
  const bool is_forward = sum_over == SumOver::inputs;
  const Index inputs = (is_forward ? from : to).channels;
  const Index outputs = (is_forward ? to : from).channels;
  const auto filters = pack_weights<T>(
      kPoints<Tile>, outputs, inputs, sum_over,
      [=](Index output, T* row, Index point_stride) HWY_ATTR {
        const float* first_tap = weights + (output * 9 + (is_forward ? 0 : 8)) * inputs;
        const Index tap_stride = is_forward ? inputs : -inputs;
        for (Index c = 0; c < inputs; c += kLanes) {
          transform_square<Tile::kFilter>(
              [&](Index tap)
                  BOXWRIGHT_INLINE_LAMBDA { return load(first_tap + tap * tap_stride + c); },
              [&](Index point, Vector value)
                  BOXWRIGHT_INLINE_LAMBDA { store(value, row + point * point_stride + c); });
        }
      });

  const Index block = block_tiles(std::max(inputs, outputs));
  run_tasks(tile_count<Tile>(to), [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    const MatrixStack<T> factors(kPoints<Tile>, block, from.channels);
    const MatrixStack<float> products(kPoints<Tile>, block, to.channels);
    Lookahead nothing;
    for (Index first = begin; first < end; first += block) {
      const Index count = std::min(block, end - first);
      transform_tiles<Tile, Tile::kInput>(from, first, count, factors);
      for (Index point = 0; point < kPoints<Tile>; ++point) {
        multiply<T, Update::replace>(left_of(factors[point]), filters[point],
                                     {count, to.channels, words_for<T>(from.channels)},
                                     products[point], nothing);
      }
      write_tiles<Tile, T>(products, first, count, to);
    }
  });
}

template <class T, class Tile = SmallTile>
void weight_gradient(const FeatureMap& input, const FeatureMap& output_gradient, float* gradient) {
  const Index inputs = input.channels;
  const Index outputs = output_gradient.channels;
  const Index block = 2 * block_tiles(std::max(inputs, outputs));
  const Index stride = spread_stride(inputs);
  const Index point_stride = spread_stride(outputs * stride);
  std::vector<Scratch<float>> sums(task_count(tile_count<Tile>(input)));
  run_tasks(tile_count<Tile>(input), [&](Index task, Index begin, Index end) HWY_ATTR {
    sums[task] = Scratch<float>(kPoints<Tile> * point_stride);
    const MatrixStack<T> factors(kPoints<Tile>, block, inputs);
    const MatrixStack<T> gradients(kPoints<Tile>, block, outputs);
    const WeightGradientProduct<T> product(block, outputs, inputs);
    Lookahead nothing;
    for (Index first = begin; first < end; first += block) {
      const Index count = std::min(block, end - first);
      transform_tiles<Tile, Tile::kInput>(input, first, count, factors);
      transform_tiles<Tile, adjoint(Tile::kOutput)>(output_gradient, first, count, gradients);
      for (Index point = 0; point < kPoints<Tile>; ++point) {
        product.run(gradients[point], factors[point], count,
                    {sums[task].data() + point * point_stride, stride}, first == begin, nothing);
      }
    }
  });

  run_tasks(outputs, [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    for (Index output = begin; output < end; ++output) {
      for (Index c = 0; c < inputs; c += kLanes) {
        transform_square<adjoint(Tile::kFilter)>(
            [&](Index point) HWY_ATTR {
              return sum_over_tasks(sums, point * point_stride + output * stride + c);
            },
            [&](Index tap, Vector value) BOXWRIGHT_INLINE_LAMBDA {
              store(value, gradient + (output * 9 + tap) * inputs + c);
            });
      }
    }
  });
}

}  // namespace

void run_winograd(const FeatureMap& from, const float* weights, bool is_forward,
                  const FeatureMap& to) {
  const SumOver sum_over = is_forward ? SumOver::inputs : SumOver::outputs;
  if (suits_large_tiles(from)) {
    convolve<float, LargeTile>(from, weights, sum_over, to);
  } else {
    BOXWRIGHT_FOR_ELEMENT(from, convolve, from, weights, sum_over, to);
  }
}

void run_winograd_weights(const FeatureMap& input, const FeatureMap& output_gradient,
                          float* gradient) {
  if (suits_large_tiles(input)) {
    weight_gradient<float, LargeTile>(input, output_gradient, gradient);
  } else {
    BOXWRIGHT_FOR_ELEMENT(input, weight_gradient, input, output_gradient, gradient);
  }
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
