#include <algorithm>
#include <cmath>

#include "ops/cpu/simd/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd/deformable.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace boxwright::ops::simd::HWY_NAMESPACE {
namespace {

// The two cells beside a place, along one side of a map. One that is off the map weighs nothing.
struct Side {
  Side(float share, Index length) {
    const auto size = static_cast<float>(length);
    const float place = share * size - 0.5F;
    const bool is_near = place > -1 && place < size;
    if (!is_near) return;
    const float low = std::floor(place);
    const auto cell = static_cast<Index>(low);
    const float has_low = cell >= 0 ? 1 : 0;
    const float has_high = cell + 1 < length ? 1 : 0;
    cells = {std::max<Index>(cell, 0), std::min(cell + 1, length - 1)};
    weights = {(1 - (place - low)) * has_low, (place - low) * has_high};
    slopes = {-size * has_low, size * has_high};
  }

  std::array<Index, 2> cells{};
  std::array<float, 2> weights{};
  std::array<float, 2> slopes{};  // Of the weights, by the share.
};

struct Sample {
  Index index;  // Among all samples.
  Index row;    // Where its query's head starts, in the output.
  Side across;
  Side down;
  std::array<Index, 4> corners;  // Where each starts, in the values.
};

template <class Visit>
void each_sample(const Deformable& job, const Visit& visit) {
  run_tasks(job.images * job.heads, [&](Index /*task*/, Index begin, Index end) HWY_ATTR {
    for (Index pair = begin; pair < end; ++pair) {
      const Index image = pair / job.heads;
      const Index head = pair % job.heads;
      for (Index query = 0; query < job.queries; ++query) {
        const Index row = (image * job.queries + query) * job.heads + head;
        for (Index index = row * std::ssize(job.points);
             const Deformable::Point& point : job.points) {
          Sample sample{index,
                        row * job.channels,
                        {job.places[2 * index], point.width},
                        {job.places[2 * index + 1], point.height}};
          for (size_t i = 0; i < 4; ++i) {
            const Index pixel = image * job.pixels + point.first_pixel +
                                sample.down.cells[i / 2] * point.width + sample.across.cells[i % 2];
            sample.corners[i] = (pixel * job.heads + head) * job.channels;
          }
          visit(sample);
          ++index;
        }
      }
    }
  });
}

void run_deformable_forward(const Deformable& job, float* output) {
  each_sample(job, [&](const Sample& sample) BOXWRIGHT_INLINE_LAMBDA {
    for (Index c = 0; c < job.channels; c += kLanes) {
      const Index lanes = job.channels - c;
      Vector sum = load(output + sample.row + c, lanes);
      BOXWRIGHT_UNROLL for (size_t i = 0; i < 4; ++i) {
        const float weight =
            job.weights[sample.index] * sample.down.weights[i / 2] * sample.across.weights[i % 2];
        sum = hn::MulAdd(load(job.values + sample.corners[i] + c, lanes), hn::Set(kFloats, weight),
                         sum);
      }
      store(sum, output + sample.row + c, lanes);
    }
  });
}

void run_deformable_backward(const Deformable& job, const DeformableGradients& gradients) {
  each_sample(job, [&](const Sample& sample) BOXWRIGHT_INLINE_LAMBDA {
    const float weight = job.weights[sample.index];
    float of_weight = 0;
    float of_x = 0;
    float of_y = 0;
    BOXWRIGHT_UNROLL for (size_t i = 0; i < 4; ++i) {
      const float share = sample.down.weights[i / 2] * sample.across.weights[i % 2];
      float* sums = gradients.values + sample.corners[i];
      Vector products = hn::Zero(kFloats);
      for (Index c = 0; c < job.channels; c += kLanes) {
        const Index lanes = job.channels - c;
        const Vector gradient = load(gradients.output + sample.row + c, lanes);
        products = hn::MulAdd(gradient, load(job.values + sample.corners[i] + c, lanes), products);
        store(hn::MulAdd(gradient, hn::Set(kFloats, weight * share), load(sums + c, lanes)),
              sums + c, lanes);
      }
      const float product = hn::ReduceSum(kFloats, products);
      of_weight += product * share;
      of_x += product * sample.down.weights[i / 2] * sample.across.slopes[i % 2];
      of_y += product * sample.down.slopes[i / 2] * sample.across.weights[i % 2];
    }
    gradients.weights[sample.index] = of_weight;
    gradients.places[2 * sample.index] = of_x * weight;
    gradients.places[2 * sample.index + 1] = of_y * weight;
  });
}

}  // namespace
}  // namespace boxwright::ops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boxwright::ops::simd {

HWY_EXPORT(run_deformable_forward);
HWY_EXPORT(run_deformable_backward);

void deformable_forward(const Deformable& job, float* output) {
  HWY_DYNAMIC_DISPATCH(run_deformable_forward)(job, output);
}

void deformable_backward(const Deformable& job, const DeformableGradients& gradients) {
  HWY_DYNAMIC_DISPATCH(run_deformable_backward)(job, gradients);
}

}  // namespace boxwright::ops::simd
#endif
