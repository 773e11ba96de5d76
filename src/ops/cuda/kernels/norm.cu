// Only the convolution's raw output is kept. The backward pass works the activation out again, and
// no pass uses atomics, so results repeat exactly.

#include "ops/cuda/kernels/launch.h"

namespace boxwright::ops::cuda {
namespace {

template <class T>
struct alignas(16) Pack {
  T lanes[kPack];
};

using Floats = Pack<float>;

template <class T>
BOXWRIGHT_KERNEL Floats load(const void* values, int64_t at) {
  const Pack<T> pack = static_cast<const Pack<T>*>(values)[at / kPack];
  Floats wide;
  for (int i = 0; i < kPack; ++i) wide.lanes[i] = static_cast<float>(pack.lanes[i]);
  return wide;
}

template <class T>
BOXWRIGHT_KERNEL void store(const Floats& wide, void* values, int64_t at) {
  Pack<T> pack;
  for (int i = 0; i < kPack; ++i) pack.lanes[i] = static_cast<T>(wide.lanes[i]);
  static_cast<Pack<T>*>(values)[at / kPack] = pack;
}

struct Curve {
  float value, slope;
};

// Each test is written so that a NaN passes through.
BOXWRIGHT_KERNEL Curve curve_at(float x, Activation activation) {
  switch (activation) {
    case Activation::relu:
      return x <= 0 ? Curve{0, 0} : Curve{x, 1};
    case Activation::relu6:
      return x <= 0 ? Curve{0, 0} : (x >= 6 ? Curve{6, 0} : Curve{x, 1});
    case Activation::leaky_relu:
      return x <= 0 ? Curve{0.01F * x, 0.01F} : Curve{x, 1};
    case Activation::hard_swish:
      return x <= -3
                 ? Curve{0, 0}
                 : (x >= 3 ? Curve{x, 1} : Curve{x * (x + 3) * (1.F / 6), x * (1.F / 3) + 0.5F});
    case Activation::silu: {
      const float gate = 1 / (1 + expf(-x));
      return {x * gate, gate * (1 + x * (1 - gate))};
    }
    case Activation::none:
      break;
  }
  return {x, 1};
}

// One thread's pack of channels, and its slice of the pixels.
template <class T>
struct Walk {
  BOXWRIGHT_KERNEL Walk(const NormPass& given, int64_t thread)
      : pass(given),
        slice(thread * kPack / given.channels),
        channel(thread * kPack % given.channels) {}

  BOXWRIGHT_KERNEL Floats row(const float* rows, int index) const {
    return load<float>(rows, index * pass.channels + channel);
  }

  template <class Visit>
  BOXWRIGHT_KERNEL void each_pixel(const Visit& visit) const {
    const int64_t step = pass.slices * pass.channels;
    for (int64_t at = slice * pass.channels + channel; at < pass.pixels * pass.channels; at += step)
      visit(at, load<T>(pass.raw, at));
  }

  // Also gives the activation's value and slope at each.
  template <class Visit>
  BOXWRIGHT_KERNEL void each_activated(const Visit& visit) const {
    const Floats scale = row(pass.factors, kScale);
    const Floats shift = row(pass.factors, kShift);
    each_pixel([&](int64_t at, const Floats& raw) {
      const Floats added = pass.residual != nullptr ? load<T>(pass.residual, at) : Floats{};
      Pack<Curve> curves;
      for (int i = 0; i < kPack; ++i) {
        curves.lanes[i] = curve_at(
            fmaf(raw.lanes[i], scale.lanes[i], shift.lanes[i]) + added.lanes[i], pass.activation);
      }
      visit(at, raw, curves);
    });
  }

  BOXWRIGHT_KERNEL double pixels() const {
    const int64_t count = (pass.pixels - slice + pass.slices - 1) / pass.slices;
    return static_cast<double>(count);
  }

  BOXWRIGHT_KERNEL void write_sums(int lane, double first, double second) const {
    double* own = pass.sums + slice * sums_length(pass.channels);
    own[channel + lane] = first;
    own[pass.channels + channel + lane] = second;
    if (channel + lane == 0) own[2 * pass.channels] = pixels();
  }

  const NormPass& pass;
  int64_t slice;
  int64_t channel;
};

template <class T>
struct SumMoments {
  BOXWRIGHT_KERNEL static void run(const NormPass& pass, int64_t thread) {
    const Walk<T> walk(pass, thread);
    // Squares are taken about the first pixel, where floats do not cancel.
    const Floats pivots = load<T>(pass.raw, walk.slice * pass.channels + walk.channel);
    Floats sums{};
    Floats squares{};
    walk.each_pixel([&](int64_t /*at*/, const Floats& raw) {
      for (int i = 0; i < kPack; ++i) {
        const float offset = raw.lanes[i] - pivots.lanes[i];
        sums.lanes[i] += offset;
        squares.lanes[i] = fmaf(offset, offset, squares.lanes[i]);
      }
    });
    for (int i = 0; i < kPack; ++i) {
      const double pivot = pivots.lanes[i];
      const double sum = sums.lanes[i] + pivot * walk.pixels();
      walk.write_sums(i, sum, squares.lanes[i] + pivot * (sum + sums.lanes[i]));
    }
  }
};

struct FindFactors {
  BOXWRIGHT_KERNEL static void run(const NormChannels& norm, int64_t c) {
    float mean = norm.running_mean[c];
    float variance = norm.running_variance[c];
    if (norm.sums != nullptr) {
      const double pixels = norm.sums[2 * norm.channels];
      const double exact_mean = norm.sums[c] / pixels;
      const double spread = norm.sums[norm.channels + c] / pixels - exact_mean * exact_mean;
      mean = static_cast<float>(exact_mean);
      variance = spread < 0 ? 0 : static_cast<float>(spread);
      const auto unbiased = static_cast<float>(variance * pixels / fmax(pixels - 1, 1.0));
      norm.running_mean[c] += norm.momentum * (mean - norm.running_mean[c]);
      norm.running_variance[c] += norm.momentum * (unbiased - norm.running_variance[c]);
    }
    const float inverse_deviation = 1 / sqrtf(variance + norm.epsilon);
    const float scale = norm.scale[c] * inverse_deviation;
    norm.factors[kScale * norm.channels + c] = scale;
    norm.factors[kShift * norm.channels + c] = norm.bias[c] - mean * scale;
    norm.factors[kMean * norm.channels + c] = mean;
    norm.factors[kInverseDeviation * norm.channels + c] = inverse_deviation;
  }
};

template <class T>
struct WriteActivated {
  BOXWRIGHT_KERNEL static void run(const NormPass& pass, int64_t thread) {
    Walk<T>(pass, thread)
        .each_activated([&](int64_t at, const Floats& /*raw*/, const Pack<Curve>& curves) {
          Floats values;
          for (int i = 0; i < kPack; ++i) values.lanes[i] = curves.lanes[i].value;
          store<T>(values, pass.output, at);
        });
  }
};

template <class T>
struct SumGradient {
  BOXWRIGHT_KERNEL static void run(const NormPass& pass, int64_t thread) {
    const Walk<T> walk(pass, thread);
    const Floats means = walk.row(pass.factors, kMean);
    Floats sums{};
    Floats times_offset{};
    walk.each_activated([&](int64_t at, const Floats& raw, const Pack<Curve>& curves) {
      const Floats gradient = load<T>(pass.gradient, at);
      for (int i = 0; i < kPack; ++i) {
        const float gated = gradient.lanes[i] * curves.lanes[i].slope;
        sums.lanes[i] += gated;
        times_offset.lanes[i] = fmaf(gated, raw.lanes[i] - means.lanes[i], times_offset.lanes[i]);
      }
    });
    for (int i = 0; i < kPack; ++i) walk.write_sums(i, sums.lanes[i], times_offset.lanes[i]);
  }
};

struct FindSlopes {
  BOXWRIGHT_KERNEL static void run(const NormChannels& norm, int64_t c) {
    const int64_t channels = norm.channels;
    const float inverse_deviation = norm.factors[kInverseDeviation * channels + c];
    double per_raw = 0;
    double constant = 0;
    if (norm.sums != nullptr) {
      // Each raw value also moved the batch's variance and mean.
      const double share = -norm.factors[kScale * channels + c] / norm.sums[2 * channels];
      per_raw = share * norm.sums[channels + c] * inverse_deviation * inverse_deviation;
      constant = share * norm.sums[c] - per_raw * norm.factors[kMean * channels + c];
    }
    norm.slopes[kOfScale * channels + c] =
        static_cast<float>(norm.own_sums[channels + c] * inverse_deviation);
    norm.slopes[kOfBias * channels + c] = static_cast<float>(norm.own_sums[c]);
    norm.slopes[kPerRaw * channels + c] = static_cast<float>(per_raw);
    norm.slopes[kConstant * channels + c] = static_cast<float>(constant);
  }
};

template <class T>
struct WriteRawGradient {
  BOXWRIGHT_KERNEL static void run(const NormPass& pass, int64_t thread) {
    const Walk<T> walk(pass, thread);
    const Floats scale = walk.row(pass.factors, kScale);
    const Floats per_raw = walk.row(pass.slopes, kPerRaw);
    const Floats constant = walk.row(pass.slopes, kConstant);
    walk.each_activated([&](int64_t at, const Floats& raw, const Pack<Curve>& curves) {
      Floats gated = load<T>(pass.gradient, at);
      Floats of_raw;
      for (int i = 0; i < kPack; ++i) {
        gated.lanes[i] *= curves.lanes[i].slope;
        of_raw.lanes[i] = fmaf(gated.lanes[i], scale.lanes[i],
                               fmaf(raw.lanes[i], per_raw.lanes[i], constant.lanes[i]));
      }
      store<T>(of_raw, pass.output, at);
      if (pass.of_residual != nullptr) store<T>(gated, pass.of_residual, at);
    });
  }
};

int64_t threads_of(const NormPass& pass) { return pass.slices * pass.channels / kPack; }

}  // namespace

void sum_moments(Queue queue, const NormPass& pass) {
  BOXWRIGHT_LAUNCH_FOR_ELEMENT(SumMoments, queue, threads_of(pass), pass);
}

void find_factors(Queue queue, const NormChannels& norm) {
  launch<FindFactors>(queue, norm.channels, norm);
}

void write_activated(Queue queue, const NormPass& pass) {
  BOXWRIGHT_LAUNCH_FOR_ELEMENT(WriteActivated, queue, threads_of(pass), pass);
}

void sum_gradient(Queue queue, const NormPass& pass) {
  BOXWRIGHT_LAUNCH_FOR_ELEMENT(SumGradient, queue, threads_of(pass), pass);
}

void find_slopes(Queue queue, const NormChannels& norm) {
  launch<FindSlopes>(queue, norm.channels, norm);
}

void write_raw_gradient(Queue queue, const NormPass& pass) {
  BOXWRIGHT_LAUNCH_FOR_ELEMENT(WriteRawGradient, queue, threads_of(pass), pass);
}

}  // namespace boxwright::ops::cuda
