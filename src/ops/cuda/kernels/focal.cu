#include "ops/cuda/kernels/launch.h"

namespace boxwright::ops::cuda {
namespace {

struct Term {
  float loss, slope;
};

BOXWRIGHT_KERNEL Term term_at(const FocalRows& rows, int64_t row, int64_t column) {
  const bool is_on = rows.labels[row] == column;
  const float logit = rows.logits[row * rows.classes + column];
  const float wrong = is_on ? -logit : logit;  // The logit of being wrong.
  const float small = expf(-fabsf(wrong));
  const float rest = log1pf(small);
  const float error = (wrong > 0 ? 1 : small) / (1 + small);
  const float rightness = (wrong > 0 ? small : 1) / (1 + small);
  const float entropy = fmaxf(wrong, 0) + rest - wrong * (rows.smoothing / 2);
  const float weight =
      (is_on ? rows.on_weight : rows.off_weight) * expf(rows.gamma * (fminf(wrong, 0) - rest));
  const float slope = weight * (rows.gamma * rightness * entropy + error - rows.smoothing / 2);
  return {weight * entropy, is_on ? -slope : slope};
}

struct Losses {
  BOXWRIGHT_KERNEL static void run(const FocalRows& rows, int64_t thread) {
    float sum = 0;
    for (int64_t column = thread % kFocalLanes; column < rows.classes; column += kFocalLanes)
      sum += term_at(rows, thread / kFocalLanes, column).loss;
    rows.output[thread] = sum;
  }
};

struct Gradients {
  BOXWRIGHT_KERNEL static void run(const FocalRows& rows, int64_t thread) {
    const int64_t row = thread / kFocalLanes;
    for (int64_t column = thread % kFocalLanes; column < rows.classes; column += kFocalLanes)
      rows.output[row * rows.classes + column] =
          term_at(rows, row, column).slope * rows.gradient[row];
  }
};

}  // namespace

void focal_losses(Queue queue, const FocalRows& rows) {
  launch<Losses>(queue, rows.rows * kFocalLanes, rows);
}

void focal_gradients(Queue queue, const FocalRows& rows) {
  launch<Gradients>(queue, rows.rows * kFocalLanes, rows);
}

}  // namespace boxwright::ops::cuda
