#include <optional>

#include "ops/cpu/simd/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/matrix_conv.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd/matrix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {
namespace {

// Pixels in a tile. A narrow layer's stays in the L1 cache; a wide layer needs more to repay a pass
// over its weights. Both divide into whole blocks of rows.
Index tile_pixels(Index inputs, Index outputs) { return inputs + outputs <= 512 ? 48 : 96; }

Index patch_size(const Activated& input, const Filter& filter) {
  return filter.size * filter.size * input.raw.channels;
}

bool is_pointwise(const Activated& input, const Filter& filter) {
  return filter.size == 1 && filter.stride == 1 && input.raw.channels % kChannelStep == 0;
}

template <class T>
MatrixStack<Word> pack(const Filter& filter, Index outputs, Index inputs, SumOver sum_over) {
  return pack_weights<T>(1, outputs, inputs, sum_over,
                         [&](Index output, T* row, Index /*matrix_size*/) HWY_ATTR {
                           const float* weights = filter.weights + output * inputs;
                           for (Index i = 0; i < inputs; i += kLanes) {
                             store(load<1>(weights + i, inputs - i), row + i);
                           }
                         });
}

// The input as a matrix, with a row for each output pixel that holds the patch under the filter.
template <class T>
class PatchRows {
 public:
  PatchRows(const Activated& input, const Filter& filter, const FeatureMap& output, Index tile)
      : input_(input),
        filter_(filter),
        output_(output),
        staged_(1, tile + 1, patch_size(input, filter)) {}

  Rows<T> read(Index first, Index count) const {
    const Index channels = input_.raw.channels;
    if (!is_pointwise(input_, filter_)) {
      gather(first, count);
    } else if (input_.is_identity && channels % kLanes == 0) {
      return {pixel_at<T>(input_.raw, first), channels};
    } else {
      stage_activated<T>(input_, first, count, staged_[0]);
    }
    return staged_[0];
  }

 private:
  void gather(Index first, Index count) const {
    const hn::CappedTag<T, 32 / sizeof(T)> piece;
    constexpr Index kPiece = hn::MaxLanes(piece);
    const FeatureMap map = input_.raw;
    const Filter filter = filter_;
    const Index run = filter.size * map.channels;
    const T* const map_end = pixel_at<T>(map, map.pixels());
    Index x = first % output_.width;
    Index y = first / output_.width % output_.height;
    Index image = first / output_.width / output_.height;
    for (Index row = 0; row < count; ++row) {
      const Index left = x * filter.stride - filter.left;
      const Index top = y * filter.stride - filter.top;
      const Index begin = std::clamp(-left, Index{0}, filter.size) * map.channels;
      const Index end = std::clamp(map.width - left, Index{0}, filter.size) * map.channels;
      T* to = staged_.at(0, row);
      for (Index line = top; line < top + filter.size; ++line, to += run) {
        const bool inside = line >= 0 && line < map.height;
        const T* from =
            inside ? pixel_at<T>(map, (image * map.height + line) * map.width + left) : map_end;
        if (end - begin == run && from + run + kPiece <= map_end) {
          // Whole pieces overrun the run; what is written next covers that.
          for (Index i = 0; i < run; i += kPiece)
            hn::StoreU(hn::LoadU(piece, from + i), piece, to + i);
        } else {
          std::fill_n(to, run, T{});
          if (inside && end > begin) std::copy(from + begin, from + end, to + begin);
        }
      }
      *to = T{};  // Completes the last word.
      if (++x == output_.width) {
        x = 0;
        if (++y == output_.height) {
          y = 0;
          ++image;
        }
      }
    }
  }

  Activated input_;
  Filter filter_;
  FeatureMap output_;
  MatrixStack<T> staged_;
};

template <class T>
void forward(const ForwardPass& pass) {
  const Index inputs = patch_size(pass.input, pass.filter);
  const Index outputs = pass.output.channels;
  const Index tile = tile_pixels(inputs, outputs);
  const auto weights = pack<T>(pass.filter, outputs, inputs, SumOver::inputs);
  run_tasks_with_totals(
      pass.output.pixels(), outputs, pass.output_totals,
      [&](Index /*task*/, Index begin, Index end, PartialTotals* totals) HWY_ATTR {
        const PatchRows<T> patches(pass.input, pass.filter, pass.output, tile);
        for (Index first = begin; first < end; first += tile) {
          const Index count = std::min(tile, end - first);
          const Index coming = std::min(tile, end - first - count);
          Lookahead lookahead;
          if (is_pointwise(pass.input, pass.filter))
            lookahead.add(pass.input.raw, first + count, coming);
          lookahead.add(pass.output, first + count, coming);
          lookahead.spread_over(count * outputs * words_for<T>(inputs));
          multiply<T, Update::replace>(left_of(patches.read(first, count)), weights[0],
                                       {count, outputs, words_for<T>(inputs)},
                                       Rows<T>{pixel_at<T>(pass.output, first), outputs},
                                       lookahead);
          if (totals != nullptr) add_row_moments<T>(pass.output, first, count, *totals);
        }
      });
}

// Adds a tile's inputs times their gradients to the sums of each image that it lies in.
template <class T>
void add_excited_sums(const FeatureMap gradient, Rows<T> inputs, Index first, Index count,
                      float* sums) {
  const Index channels = gradient.channels;
  const Index pixels = gradient.height * gradient.width;
  for (Index begin = first; begin < first + count; begin = round_up(begin + 1, pixels)) {
    const Index end = std::min(round_up(begin + 1, pixels), first + count);
    float* of_image = sums + begin / pixels * channels;
    for (Index c = 0; c < channels; c += kLanes) {
      Vector sum = hn::Zero(kFloats);
      for (Index pixel = begin; pixel < end; ++pixel) {
        sum = hn::MulAdd(load(pixel_at<T>(gradient, pixel) + c, channels - c),
                         load(inputs.data + (pixel - first) * inputs.stride + c), sum);
      }
      store(hn::Add(sum, load(of_image + c, channels - c)), of_image + c, channels - c);
    }
  }
}

// One task's pixels. `weights` is empty if the input needs no gradient.
template <class T>
void backward_run(const BackwardPass& pass, const std::optional<MatrixStack<Word>>& weights,
                  Index begin, Index end, Rows<float> weight_sums, float* excited_sums,
                  PartialTotals* totals) {
  const FeatureMap& output = pass.output_gradient.raw;
  const Index inputs = patch_size(pass.input, pass.filter);
  const Index outputs = output.channels;
  const Index tile = tile_pixels(inputs, outputs);
  const PatchRows<T> patches(pass.input, pass.filter, output, tile);
  const MatrixStack<T> gradient(1, tile, outputs);
  const WeightGradientProduct<T> product(tile, outputs, inputs);
  for (Index first = begin; first < end; first += tile) {
    const Index count = std::min(tile, end - first);
    const Index coming = std::min(tile, end - first - count);
    Lookahead lookahead;
    lookahead.add(pass.input_gradient, first, count);
    lookahead.add(pass.output_gradient.gated, first + count, coming);
    lookahead.add(output, first + count, coming);
    if (is_pointwise(pass.input, pass.filter)) lookahead.add(pass.input.raw, first + count, coming);
    lookahead.spread_over((weights ? 2 : 1) * count * outputs * words_for<T>(inputs));

    stage_gradient<T>(pass.output_gradient, first, count, gradient[0]);
    const Rows<T> input = patches.read(first, count);
    product.run(gradient[0], input, count, weight_sums, first == begin, lookahead);
    if (!weights) continue;
    T* const of_input = pixel_at<T>(pass.input_gradient, 0);
    multiply<T, Update::replace>(left_of(gradient[0]), (*weights)[0],
                                 {count, inputs, words_for<T>(outputs)},
                                 Rows<T>{of_input + first * inputs, inputs}, lookahead);
    if (pass.excited_sums != nullptr)
      add_excited_sums(pass.input_gradient, input, first, count, excited_sums);
    if (totals != nullptr) {
      gate_rows(of_input, pass.input, pixel_at<T>(pass.input.raw, 0), of_input, first, count,
                *totals);
    }
  }
}

template <class T>
void backward(const BackwardPass& pass) {
  const FeatureMap& output = pass.output_gradient.raw;
  const Index inputs = patch_size(pass.input, pass.filter);
  const Index outputs = output.channels;
  const Index sums_stride = spread_stride(inputs);
  std::optional<MatrixStack<Word>> weights;
  if (pass.input_gradient.data != nullptr) {
    weights = pack<T>(pass.filter, outputs, inputs, SumOver::outputs);
  }

  std::vector<Scratch<float>> sums(task_count(output.pixels()));
  const Index excited_count = pass.excited_sums == nullptr ? 0 : output.batch * inputs;
  std::vector<Scratch<float>> excited_sums(sums.size());
  run_tasks_with_totals(output.pixels(), inputs, pass.input_totals,
                        [&](Index task, Index begin, Index end, PartialTotals* totals) HWY_ATTR {
                          sums[task] = Scratch<float>(outputs * sums_stride);
                          excited_sums[task] = Scratch<float>::zeros(padded(excited_count));
                          backward_run<T>(pass, weights, begin, end,
                                          {sums[task].data(), sums_stride},
                                          excited_sums[task].data(), totals);
                        });
  for (Index i = 0; i < excited_count; i += kLanes)
    store(sum_over_tasks(excited_sums, i), pass.excited_sums + i, excited_count - i);

  run_tasks(outputs, [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    for (Index row = begin; row < end; ++row) {
      for (Index i = 0; i < inputs; i += kLanes) {
        store<1>(sum_over_tasks(sums, row * sums_stride + i),
                 pass.weight_gradient + row * inputs + i, inputs - i);
      }
    }
  });
}

}  // namespace

void run_matrix_forward(const ForwardPass& pass) {
  BOXWRIGHT_FOR_ELEMENT(pass.output, forward, pass);
}

void run_matrix_backward(const BackwardPass& pass) {
  BOXWRIGHT_FOR_ELEMENT(pass.input.raw, backward, pass);
}

}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boxwright::ops::simd {

HWY_EXPORT(run_matrix_forward);
HWY_EXPORT(run_matrix_backward);

void matrix_conv_forward(const ForwardPass& pass) {
  HWY_DYNAMIC_DISPATCH(run_matrix_forward)(pass);
}

void matrix_conv_backward(const BackwardPass& pass) {
  HWY_DYNAMIC_DISPATCH(run_matrix_backward)(pass);
}

}  // namespace boxwright::ops::simd
#endif
