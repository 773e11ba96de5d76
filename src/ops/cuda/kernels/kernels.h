#pragma once

// The GPU's kernels. They see no tensors, only plain structs of pointers.

#include <array>
#include <cstdint>

#include "ops/activation.h"
#include "ops/corners.h"

namespace boxwright::ops::cuda {

// Where a kernel runs. Off the GPU, its threads take turns: slow, but its tests then run anywhere.
struct Queue {
  bool is_on_gpu = false;
  void* stream = nullptr;
};

enum class Element : uint8_t { f32, bf16, f16 };

// Batch normalisation, a residual and an activation.

constexpr int64_t kPack = 8;  // Channels that a thread reads at once.

// Rows of floats, with one for each channel.
enum Factor : uint8_t { kScale, kShift, kMean, kInverseDeviation, kFactors };
enum Slope : uint8_t { kOfScale, kOfBias, kPerRaw, kConstant, kSlopes };

// Sums are two such rows, of doubles, and then the number of pixels.
constexpr int64_t sums_length(int64_t channels) { return 2 * channels + 1; }

// Maps are channels last. A thread has one pack of every `slices`-th pixel.
struct NormPass {
  Element element;
  Activation activation;
  int64_t pixels, channels, slices;
  const void* raw;
  const void* residual;  // Or null.
  const void* gradient;  // Of the output.
  const float* factors;
  const float* slopes;
  double* sums;  // Each slice's.
  void* output;
  void* of_residual;  // Or null.
};

struct NormChannels {
  int64_t channels;
  const double* own_sums;  // Of this rank's images.
  const double* sums;      // Of the whole batch. Null to use the running statistics.
  const float* scale;
  const float* bias;
  float* running_mean;
  float* running_variance;
  float epsilon, momentum;
  float* factors;
  float* slopes;
};

void sum_moments(Queue queue, const NormPass& pass);
void find_factors(Queue queue, const NormChannels& norm);
void write_activated(Queue queue, const NormPass& pass);
void sum_gradient(Queue queue, const NormPass& pass);
void find_slopes(Queue queue, const NormChannels& norm);
void write_raw_gradient(Queue queue, const NormPass& pass);

// Focal loss.

constexpr int64_t kFocalLanes = 8;  // Threads that share a row. Each read then fills a sector.

struct FocalRows {
  const float* logits;
  const int64_t* labels;
  int64_t rows, classes;
  float on_weight, off_weight, gamma, smoothing;
  const float* gradient;  // Of each row's loss.
  float* output;
};

void focal_losses(Queue queue, const FocalRows& rows);  // One for each lane.
void focal_gradients(Queue queue, const FocalRows& rows);

// RoIAlign.

constexpr size_t kMostMaps = 8;

struct CropPass {
  struct Map {
    void* values;  // Channels last. The backward pass adds to floats there.
    int64_t height, width;
  };

  Element element;
  std::array<Map, kMostMaps> maps;
  int64_t first_stride, channels, count;
  const Corners* boxes;
  const int64_t* images;
  const int64_t* map_indices;
  int64_t side, samples;
  bool is_aligned;
  void* bins;  // [count, side, side, channels], or their gradient.
};

void crop(Queue queue, const CropPass& pass);
void spread_crop_gradient(Queue queue, const CropPass& pass);

// Matching anchors to objects.

struct Matching {
  int64_t images, anchor_count, object_rows, ignored_rows;
  int64_t anchors_per_image;  // 0 if the images share theirs.
  const Corners* anchors;
  const Corners* objects;
  const int64_t* counts;
  const Corners* ignored;
  float positive, negative;
  int64_t background_mark, ignored_mark;
  uint64_t* bests;  // Scratch of zeros, with one for each object.
  int64_t* matches;
};

void match_by_overlap(Queue queue, const Matching& matching);
// These two follow it.
void let_objects_take_their_best(Queue queue, const Matching& matching);
void let_best_anchors_keep_their_own(Queue queue, const Matching& matching);

// Hard suppression.

struct Suppressing {
  int64_t images, entries, classes, entries_per_box, limit, class_limit;
  float max_iou, min_score;
  const Corners* boxes;
  const float* sorted_scores;  // Each image's, best first,
  const int64_t* order;        // and which entries they are.
  int64_t* class_counts;       // Scratch of zeros, like all of the results.
  Corners* kept_boxes;
  int64_t* kept_labels;
  float* kept_scores;
  int64_t* kept_rows;
  int64_t* kept_counts;
};

void suppress(Queue queue, const Suppressing& job);

}  // namespace boxwright::ops::cuda
