#include "engine/batches.h"

namespace boxwright {
namespace {

ops::LabelledBoxes pad_boxes(std::span<const std::vector<Object>> images, bool crowds) {
  const auto is_wanted = [crowds](const Object& object) { return object.crowd == crowds; };
  std::vector<int64_t> counts;
  for (const auto& objects : images) counts.push_back(std::ranges::count_if(objects, is_wanted));
  const int64_t rows = std::max<int64_t>(std::ranges::max(counts), 1);
  ops::LabelledBoxes padded{at::zeros({std::ssize(images), rows, 4}),
                            at::zeros({std::ssize(images), rows}, at::kLong), at::tensor(counts)};
  for (int64_t image = 0; image < std::ssize(images); ++image) {
    float* corner = padded.boxes.data_ptr<float>() + image * rows * 4;
    int64_t* label = padded.labels.data_ptr<int64_t>() + image * rows;
    for (const Object& object : images[image]) {
      if (!is_wanted(object)) continue;
      const Box& box = object.box;
      for (const double value : {box.x, box.y, box.right(), box.bottom()})
        *corner++ = static_cast<float>(value);
      *label++ = object.label;
    }
  }
  return padded;
}

}  // namespace

cv::Mat pixels_in(const at::Tensor& image) {
  return {static_cast<int>(image.size(0)), static_cast<int>(image.size(1)), CV_8UC3,
          image.data_ptr()};
}

Targets make_targets(std::span<const std::vector<Object>> objects,
                     std::span<const int64_t> labels) {
  return {pad_boxes(objects, false), pad_boxes(objects, true),
          at::tensor(at::IntArrayRef(labels.data(), labels.size()))};
}

TrainingBatches::TrainingBatches(const Images& images, const RunOptions& options, const Plan& plan,
                                 int64_t first_step, int threads)
    : images_(images),
      plan_(plan),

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

void TrainingBatches::add_part(size_t step, StepData& data) {
  const auto [width, height] = augmenter_.size_at(step);
  const int count = plan_.batch / plan_.parts;
  const at::Tensor pictures = at::empty({count, height, width, 3}, at::kByte);
  const double progress = static_cast<double>(step) / static_cast<double>(plan_.steps);
  std::vector<std::vector<Object>> objects;
  std::vector<int64_t> labels;
  for (int slot = 0; slot < count; ++slot) {
    const size_t position = step * plan_.batch + data.parts.size() * count + slot;
    cv::Mat pixels = pixels_in(pictures[slot]);
    Picture picture = augmenter_.draw(position, progress, pixels);
    std::ranges::copy(picture.sources, std::back_inserter(data.images));
    objects.push_back(std::move(picture.objects));
    labels.push_back(images_[picture.sources[0]].label);
  }
  data.parts.push_back({pictures, make_targets(objects, labels)});
}

}  // namespace boxwright
