#include "engine/batches.h"

#include "data/outline.h"
#include "engine/batch_tensors.h"

namespace boxwright {
namespace {

ops::LabelledBoxes pad_boxes(std::span<const Truth> images, bool crowds) {
  const auto is_wanted = [crowds](const Object& object) { return object.crowd == crowds; };
  std::vector<int64_t> counts;
  for (const Truth& image : images)
    counts.push_back(std::ranges::count_if(image.objects, is_wanted));
  const int64_t rows = std::max<int64_t>(std::ranges::max(counts), 1);
  ops::LabelledBoxes padded{at::zeros({std::ssize(images), rows, 4}),
                            at::zeros({std::ssize(images), rows}, at::kLong), at::tensor(counts)};
  for (int64_t image = 0; image < std::ssize(images); ++image) {
    float* corner = padded.boxes.data_ptr<float>() + image * rows * 4;
    int64_t* label = padded.labels.data_ptr<int64_t>() + image * rows;
    for (const Object& object : images[image].objects) {
      if (!is_wanted(object)) continue;
      const Box& box = object.box;
      for (const double value : {box.x, box.y, box.right(), box.bottom()})
        *corner++ = static_cast<float>(value);
      *label++ = object.label;
    }
  }
  return padded;
}

ops::ObjectMasks gather_masks(std::span<const Truth> images, const at::Tensor& labels, Size size) {
  ops::ObjectMasks masks{{}, at::zeros_like(labels), at::zeros_like(labels), 0, size};
  std::vector<Mask::Stretch> all(1);
  for (int64_t image = 0; image < std::ssize(images); ++image) {
    for (int64_t row = 0; const Object& object : images[image].objects) {
      if (object.crowd) continue;
      const auto own =
          object.outline ? object.outline->mask(size).stretches() : std::vector<Mask::Stretch>();
      masks.firsts.accessor<int64_t, 2>()[image][row] = std::ssize(all);
      masks.counts.accessor<int64_t, 2>()[image][row++] = std::ssize(own);
      masks.most = std::max<int64_t>(masks.most, std::ssize(own));
      all.insert(all.end(), own.begin(), own.end());
    }
  }
  masks.stretches = at::from_blob(all.data(), {std::ssize(all), 3}, at::kInt).clone();
  return masks;
}

}  // namespace

cv::Mat pixels_in(const at::Tensor& image) {
  return {static_cast<int>(image.size(0)), static_cast<int>(image.size(1)), CV_8UC3,
          image.data_ptr()};
}

Batch make_batch(const at::Tensor& pictures, std::span<const Truth> truths) {
  std::vector<int64_t> labels;
  std::vector<double> weights;
  std::vector<int64_t> seeds;
  for (const Truth& truth : truths) {
    labels.insert(labels.end(), {truth.label, truth.other_label});
    weights.insert(weights.end(), {truth.label_weight, truth.other_weight});
    seeds.push_back(static_cast<uint32_t>(Random(truth.random).bits()));
  }
  Batch batch{pictures,
              {pad_boxes(truths, false), pad_boxes(truths, true), at::tensor(labels).view({-1, 2}),
               at::tensor(weights).to(at::kFloat).view({-1, 2})},
              at::tensor(seeds)};
  batch.targets.masks = gather_masks(truths, batch.targets.objects.labels, batch.size());
  return batch;
}

TrainingBatches::TrainingBatches(const Images& images, const RunOptions& options, const Plan& plan,
                                 int64_t first_step, int threads, at::Device device)
    : images_(images),
      plan_(plan),
      device_(device),
      random_(Random(options.train.seed).fork("model")),
      augmenter_(images, plan.canvas, options.augment, options.train.seed,
                 static_cast<size_t>(options.data.cache_mb) << 20U),
      prefetcher_(threads, [this, planned = first_step]() mutable -> Prefetcher<StepData>::Task {
        if (planned == plan_.steps) return {};
        return [this, step = planned++] {
          StepData data;
          for (int part = 0; part < plan_.parts; ++part) add_part(step, data);
          return data;
        };
      }) {}

Truth TrainingBatches::truth_of(Picture picture, size_t position) const {
  const auto weight_of = [&](int label) {
    return plan_.class_weights.empty() ? 1 : plan_.class_weights[label];
  };
  const int first = images_[picture.sources.front()].label;
  const int other = images_[picture.sources.back()].label;
  return {std::move(picture.objects),
          first,
          random_.fork(position),
          picture.first_share * weight_of(first),
          other,
          (1 - picture.first_share) * weight_of(other)};
}

void TrainingBatches::add_part(size_t step, StepData& data) {
  const int count = plan_.batch / plan_.parts;
  const auto [positions, size] =
      augmenter_.lineup(step * plan_.parts + data.parts.size(), count, step);
  const comm::Share share = comm::share_of(count);
  const c10::DeviceGuard guard(device_);
  const at::Tensor pictures =
      at::empty({static_cast<int64_t>(share.count), size.height, size.width, 3},
                at::dtype(at::kByte).pinned_memory(device_.is_cuda()));
  const double progress = static_cast<double>(step) / static_cast<double>(plan_.steps);
  std::vector<Truth> truths;
  for (const size_t position : std::span(positions).subspan(share.first, share.count)) {
    cv::Mat pixels = pixels_in(pictures[std::ssize(truths)]);
    Picture picture = augmenter_.draw(position, progress, pixels);
    std::ranges::copy(picture.sources, std::back_inserter(data.images));
    truths.push_back(truth_of(std::move(picture), position));
  }
  data.parts.push_back(uploaded(make_batch(pictures, truths), device_));
}

}  // namespace boxwright
