// Matrix products and the layouts that they read. Included once for each instruction set.
#if defined(BOXWRIGHT_SIMD_MATRIX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BOXWRIGHT_SIMD_MATRIX_INL_H
#undef BOXWRIGHT_SIMD_MATRIX_INL_H
#else
#define BOXWRIGHT_SIMD_MATRIX_INL_H
#endif

#include "ops/cpu/simd/lookahead.h"
#include "ops/cpu/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {

// Operands are made of 32-bit words: one float, or two bf16 values that are neighbours along the
// summed dimension, which is what the processor's dot product takes.
using Word = uint32_t;
using Words = hn::RebindToUnsigned<Floats>;
using WordVector = hn::Vec<Words>;
constexpr Words kWords;

template <class T>
constexpr Index kPerWord = hwy::IsSame<T, hwy::bfloat16_t>() ? 2 : 1;

template <class T>
constexpr Index words_for(Index values) {
  return divide_up(values, kPerWord<T>);
}

// The left operand is read a word at a time, so any strides will do.
struct Left {
  const Word* data;
  Index row_stride;
  Index depth_stride;
};

template <class T>
Left left_of(Rows<T> rows) {
  return {reinterpret_cast<const Word*>(rows.data), rows.stride / kPerWord<T>, 1};
}

inline Left transposed(Rows<Word> rows) { return {rows.data, 1, rows.stride}; }

// [depth in words, columns], readable up to a whole vector.
using Right = Rows<Word>;

struct ProductShape {
  Index rows;
  Index columns;
  Index depth;  // In words.
};

enum class Update : uint8_t { replace, add };

// As many rows as there are registers for.
template <Index kVectors>
constexpr Index kRowsFor = kManyRegisters ? 8 : std::min<Index>(12 / kVectors, 8);

template <class T>
HWY_INLINE Vector multiply_add(WordVector left, WordVector right, Vector sum) {
  if constexpr (hwy::IsSame<T, float>()) {
    return hn::MulAdd(hn::BitCast(kFloats, left), hn::BitCast(kFloats, right), sum);
  } else {
    const hn::Repartition<T, Floats> pairs;
    Vector other_half = hn::Zero(kFloats);
    sum = hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(pairs, left),
                                        hn::BitCast(pairs, right), sum, other_half);
    return hn::RearrangeToOddPlusEven(sum, other_half);
  }
}

// One block of the product, held in registers. Rows past the end repeat the last and are dropped.
template <class T, Index kVectors, Update kUpdate, class Out>
HWY_INLINE void multiply_block(Left left, Right right, ProductShape shape, Rows<Out> out) {
  constexpr Index kBlockRows = kRowsFor<kVectors>;
  const Word* rows[kBlockRows];
  Vector sums[kBlockRows][kVectors];
  BOXWRIGHT_UNROLL for (Index r = 0; r < kBlockRows; ++r) {
    rows[r] = left.data + std::min(r, shape.rows - 1) * left.row_stride;
    BOXWRIGHT_UNROLL for (Index v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(kFloats);
  }
  const Index end = shape.depth * left.depth_stride;
  for (Index at = 0; at < end; at += left.depth_stride, right.data += right.stride) {
    WordVector columns[kVectors];
    BOXWRIGHT_UNROLL for (Index v = 0; v < kVectors; ++v) {
      columns[v] = hn::LoadU(kWords, right.data + v * kLanes);
    }
    BOXWRIGHT_UNROLL for (Index r = 0; r < kBlockRows; ++r) {
      const WordVector word = hn::Set(kWords, rows[r][at]);
      BOXWRIGHT_UNROLL for (Index v = 0; v < kVectors; ++v) {
        sums[r][v] = multiply_add<T>(word, columns[v], sums[r][v]);
      }
    }
  }
  BOXWRIGHT_UNROLL for (Index r = 0; r < kBlockRows; ++r) {
    if (r >= shape.rows) break;
    BOXWRIGHT_UNROLL for (Index v = 0; v < kVectors; ++v) {
      Out* to = out.data + r * out.stride + v * kLanes;
      const Index count = v + 1 < kVectors ? kLanes : shape.columns - v * kLanes;
      store(kUpdate == Update::add ? hn::Add(sums[r][v], load(to, count)) : sums[r][v], to, count);
    }
  }
}

template <class T, Index kVectors, Update kUpdate, class Out>
HWY_NOINLINE void multiply_panel(Left left, Right right, ProductShape shape, Rows<Out> out,
                                 Lookahead& lookahead) {
  constexpr Index kBlockRows = kRowsFor<kVectors>;
  const Index lines = lookahead.lines_for(kBlockRows * kVectors * kLanes * shape.depth);
  for (; shape.rows > 0; shape.rows -= kBlockRows) {
    lookahead.fetch(lines);
    multiply_block<T, kVectors, kUpdate>(left, right, shape, out);
    left.data += kBlockRows * left.row_stride;
    out.data += kBlockRows * out.stride;
  }
}

// The lookahead's work is counted in products of words.
template <class T, Update kUpdate, class Out>
void multiply(Left left, Right right, ProductShape shape, Rows<Out> out, Lookahead& lookahead) {
  while (shape.columns > 0) {
    // Four vectors go as two and two: a panel of one waits on its loads.
    const Index remaining = divide_up(shape.columns, kLanes);
    const Index vectors = remaining == 4 ? 2 : std::min<Index>(remaining, 3);
    if (vectors == 3) multiply_panel<T, 3, kUpdate>(left, right, shape, out, lookahead);
    if (vectors == 2) multiply_panel<T, 2, kUpdate>(left, right, shape, out, lookahead);
    if (vectors == 1) multiply_panel<T, 1, kUpdate>(left, right, shape, out, lookahead);
    shape.columns -= vectors * kLanes;
    right.data += vectors * kLanes;
    out.data += vectors * kLanes;
  }
}

// Lays rows of whole vectors out as words that run down the columns. A missing last row is zeros.
template <class T>
HWY_INLINE void pair_rows(Rows<T> from, Index rows, Index columns, Rows<Word> to) {
  for (Index row = 0; row < rows; row += kPerWord<T>, to.data += to.stride) {
    const T* upper = from.data + row * from.stride;
    for (Index c = 0; c < columns; c += kLanes) {
      WordVector words = hn::BitCast(kWords, load(upper + c));
      if constexpr (kPerWord<T> == 2) {
        const Vector lower = row + 1 < rows ? load(upper + from.stride + c) : hn::Zero(kFloats);
        words = hn::Or(hn::ShiftRight<16>(words), hn::BitCast(kWords, lower));
      }
      hn::StoreU(words, kWords, to.data + c);
    }
  }
}

// Turns kLanes rows into kLanes columns. Both sides have room for whole vectors of words.
HWY_INLINE void transpose_strip(Left from, Index words, Rows<Word> to) {
  for (Index first = 0; first < words; first += kLanes) {
    WordVector block[kLanes];
    BOXWRIGHT_UNROLL for (Index i = 0; i < kLanes; ++i) {
      block[i] = hn::LoadU(kWords, from.data + i * from.row_stride + first);
    }
    // Each round of riffles moves one bit of the row index into the column index.
    BOXWRIGHT_UNROLL for (Index round = 1; round < kLanes; round *= 2) {
      WordVector riffled[kLanes];
      BOXWRIGHT_UNROLL for (Index i = 0; i < kLanes / 2; ++i) {
        riffled[2 * i] = hn::InterleaveWholeLower(kWords, block[i], block[i + kLanes / 2]);
        riffled[2 * i + 1] = hn::InterleaveWholeUpper(kWords, block[i], block[i + kLanes / 2]);
      }
      BOXWRIGHT_UNROLL for (Index i = 0; i < kLanes; ++i) block[i] = riffled[i];
    }
    BOXWRIGHT_UNROLL for (Index i = 0; i < kLanes; ++i) {
      hn::StoreU(block[i], kWords, to.data + (first + i) * to.stride);
    }
  }
}

// Several matrices of one shape, each with rows that hold whole vectors.
template <class T>
class MatrixStack {
 public:
  MatrixStack(Index count, Index rows, Index columns)
      : stride_(spread_stride(words_for<T>(columns)) * kPerWord<T>),
        matrix_size_(spread_stride(words_for<T>(rows * stride_)) * kPerWord<T>),
        values_(count * matrix_size_) {}

  Rows<T> operator[](Index matrix) const {
    return {values_.data() + matrix * matrix_size_, stride_};
  }
  T* at(Index matrix, Index row) const { return (*this)[matrix].data + row * stride_; }
  Index matrix_size() const { return matrix_size_; }

 private:
  Index stride_;
  Index matrix_size_;
  Scratch<T> values_;
};

enum class SumOver : uint8_t { inputs, outputs };

// Packs `count` weight matrices of [outputs, inputs] as right operands.
// `write_row(output, row, matrix_size)` writes that row of each, `matrix_size` values apart.
template <class T, class WriteRow>
MatrixStack<Word> pack_weights(Index count, Index outputs, Index inputs, SumOver sum_over,
                               const WriteRow& write_row) {
  const bool over_inputs = sum_over == SumOver::inputs;
  MatrixStack<Word> packed(count, padded(words_for<T>(over_inputs ? inputs : outputs)),
                           over_inputs ? outputs : inputs);
  run_tasks(divide_up(outputs, kLanes), [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    const MatrixStack<T> strip(count, kLanes, inputs);
    std::fill_n(strip[0].data, count * strip.matrix_size(), T{});
    for (Index first = begin * kLanes; first < end * kLanes; first += kLanes) {
      const Index rows = std::min(kLanes, outputs - first);
      for (Index r = 0; r < rows; ++r) write_row(first + r, strip.at(0, r), strip.matrix_size());
      for (Index m = 0; m < count; ++m) {
        const Index stride = packed[m].stride;
        if (over_inputs) {
          transpose_strip(left_of(strip[m]), words_for<T>(inputs),
                          {packed.at(m, 0) + first, stride});
        } else {
          pair_rows(strip[m], rows, inputs, {packed.at(m, first / kPerWord<T>), stride});
        }
      }
    }
  });
  return packed;
}

// Adds gradient^T * input, summed over `rows` pixels, to a weight gradient of [outputs, inputs].
template <class T>
class WeightGradientProduct {
 public:
  WeightGradientProduct(Index most_rows, Index outputs, Index inputs)
      : outputs_(outputs),
        inputs_(inputs),
        paired_gradient_(1, words_for<T>(most_rows), outputs),
        paired_input_(1, words_for<T>(most_rows), inputs) {}

  // The first run replaces the sums, which spares clearing them. Rows must hold whole vectors.
  void run(Rows<T> gradient, Rows<T> input, Index rows, Rows<float> sums, bool is_first,
           Lookahead& lookahead) const {
    const ProductShape shape{outputs_, round_up(inputs_, kLanes), words_for<T>(rows)};
    const auto product =
        is_first ? multiply<T, Update::replace, float> : multiply<T, Update::add, float>;
    product(transposed(as_words(gradient, rows, outputs_, paired_gradient_)),
            as_words(input, rows, inputs_, paired_input_), shape, sums, lookahead);
  }

 private:
  static Rows<Word> as_words(Rows<T> from, Index rows, Index columns,
                             const MatrixStack<Word>& paired) {
    if constexpr (kPerWord<T> == 1) return {reinterpret_cast<Word*>(from.data), from.stride};
    pair_rows(from, rows, columns, paired[0]);
    return paired[0];
  }

  Index outputs_;
  Index inputs_;
  MatrixStack<Word> paired_gradient_;
  MatrixStack<Word> paired_input_;
};

}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
