// A thread has one channel of one bin, so that neighbouring threads read neighbouring values.

#include "ops/cuda/kernels/launch.h"

namespace boxwright::ops::cuda {
namespace {

// The two cells that a sample lies between. Both weigh nothing if it is off the map.
struct Tap {
  int64_t low, high;
  float low_weight, high_weight;
};

BOXWRIGHT_KERNEL Tap tap_at(const CropPass& pass, float begin, float end, int64_t length,
                            int64_t bin, int64_t sample) {
  const float span = pass.is_aligned ? end - begin : fmaxf(end - begin, 1);
  const auto samples = static_cast<float>(pass.samples);
  const float bins = static_cast<float>(bin) + (static_cast<float>(sample) + 0.5F) / samples;
  const float place =
      begin - (pass.is_aligned ? 0.5F : 0) + bins * (span / static_cast<float>(pass.side));
  const bool counts = place >= -1 && place <= static_cast<float>(length);
  if (!counts) return {};
  const float inside = fminf(fmaxf(place, 0), static_cast<float>(length - 1));
  const auto low = static_cast<int64_t>(inside);
  const float past = inside - static_cast<float>(low);
  return {low, std::min(low + 1, length - 1), (1 - past) / samples, past / samples};
}

// Gives the address and the weight of each value that the thread's bin reads.
template <class T, class Visit>
BOXWRIGHT_KERNEL void each_tap(const CropPass& pass, int64_t thread, const Visit& visit) {
  const int64_t bin = thread / pass.channels;
  const int64_t index = bin / (pass.side * pass.side);
  const CropPass::Map& map = pass.maps[pass.map_indices[index]];
  const auto stride = static_cast<float>(pass.first_stride << pass.map_indices[index]);
  const Corners box = pass.boxes[index];
  T* image = static_cast<T*>(map.values) +
             pass.images[index] * map.height * map.width * pass.channels + thread % pass.channels;
  for (int64_t row = 0; row < pass.samples; ++row) {
    const Tap down = tap_at(pass, box.top / stride, box.bottom / stride, map.height,
                            bin / pass.side % pass.side, row);
    for (int64_t column = 0; column < pass.samples; ++column) {
      const Tap across =
          tap_at(pass, box.left / stride, box.right / stride, map.width, bin % pass.side, column);
      const auto visit_line = [&](int64_t y, float weight) {
        visit(image + (y * map.width + across.low) * pass.channels, weight * across.low_weight);
        visit(image + (y * map.width + across.high) * pass.channels, weight * across.high_weight);
      };
      visit_line(down.low, down.low_weight);
      visit_line(down.high, down.high_weight);
    }
  }
}

template <class T>
struct Crop {
  BOXWRIGHT_KERNEL static void run(const CropPass& pass, int64_t thread) {
    float sum = 0;
    each_tap<T>(pass, thread, [&](const T* value, float weight) {
      sum = fmaf(static_cast<float>(*value), weight, sum);
    });
    static_cast<T*>(pass.bins)[thread] = static_cast<T>(sum);
  }
};

template <class T>
struct Spread {
  BOXWRIGHT_KERNEL static void run(const CropPass& pass, int64_t thread) {
    const auto gradient = static_cast<float>(static_cast<const T*>(pass.bins)[thread]);
    if (gradient == 0) return;  // As for all padding rows, which would fight over one corner.
    each_tap<float>(pass, thread, [&](float* sum, float weight) {
      if (weight != 0) add_atomically(sum, gradient * weight);
    });
  }
};

int64_t threads_of(const CropPass& pass) {
  return pass.count * pass.side * pass.side * pass.channels;
}

}  // namespace

void crop(Queue queue, const CropPass& pass) {
  BOXWRIGHT_LAUNCH_FOR_ELEMENT(Crop, queue, threads_of(pass), pass);
}

void spread_crop_gradient(Queue queue, const CropPass& pass) {
  BOXWRIGHT_LAUNCH_FOR_ELEMENT(Spread, queue, threads_of(pass), pass);
}

}  // namespace boxwright::ops::cuda
