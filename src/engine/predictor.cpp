#include "engine/predictor.h"

#include "core/error.h"
#include "core/prefetcher.h"
#include "data/image_file.h"
#include "engine/batches.h"

namespace boxwright {
namespace {

std::vector<Detection> detections_of(const ops::Kept& kept, int64_t image, const Canvas& canvas,
                                     Size size) {
  const auto boxes = kept.objects.boxes.accessor<float, 3>()[image];
  const auto labels = kept.objects.labels.accessor<int64_t, 2>()[image];
  const auto scores = kept.scores.accessor<float, 2>()[image];
  std::vector<Detection> detections;
  for (int64_t i = 0; i < kept.objects.counts.accessor<int64_t, 1>()[image]; ++i) {
    const Box box = canvas.to_image(
        Box::from_corners(boxes[i][0], boxes[i][1], boxes[i][2], boxes[i][3]), size);
    if (!box.empty()) detections.push_back({box, scores[i], static_cast<int>(labels[i])});
  }
  return detections;
}

class NativePredictor : public Predictor {
 public:
  NativePredictor(const TrainedModel& model, at::ScalarType precision)
      : model_(model), precision_(precision) {}

  const ModelInfo& info() const override { return model_.info; }

  cv::Mat prepare(const cv::Mat& image) const override {
    cv::Mat pixels;
    info().canvas.draw(image, pixels);
    return pixels;
  }

  void predict(std::span<Subject* const> batch) const override {
    const c10::InferenceMode inference;
    const Canvas& canvas = info().canvas;
    const at::Tensor images =
        at::empty({std::ssize(batch), canvas.size.height, canvas.size.width, 3}, at::kByte);
    for (int64_t i = 0; i < std::ssize(batch); ++i) batch[i]->prepared.copyTo(pixels_in(images[i]));
    const Model& model = *model_.network.model;
    const Decoded decoded = model.decode(model.forward({images, {}}, {false, precision_}));
    for (int64_t i = 0; i < std::ssize(batch); ++i) {
      Prediction& prediction = batch[i]->prediction;
      if (info().task() == Task::detection) {
        prediction.detections = detections_of(decoded.detections, i, canvas, batch[i]->size);
      } else {
        const at::Tensor row = decoded.probabilities[i].contiguous();
        prediction.probabilities.assign(row.data_ptr<float>(), row.data_ptr<float>() + row.numel());
      }
    }
  }

 private:
  const TrainedModel& model_;
  at::ScalarType precision_;
};

}  // namespace

std::unique_ptr<Predictor> make_native_predictor(const TrainedModel& model,
                                                 at::ScalarType precision) {
  return std::make_unique<NativePredictor>(model, precision);
}

void predict_files(const Predictor& predictor, std::span<const std::string> files,
                   int loader_threads, Pixels pixels,
                   const std::function<void(std::span<Subject>)>& receive) {
  constexpr size_t kBatch = 4;
  const size_t batches = (files.size() + kBatch - 1) / kBatch;
  Prefetcher<std::vector<Subject>> prefetcher(batches, loader_threads, [&](size_t batch) {
    std::vector<Subject> subjects;
    for (size_t index = batch * kBatch; index < std::min((batch + 1) * kBatch, files.size());
         ++index) {
      Subject& subject = subjects.emplace_back(Subject{index});
      try {
        const cv::Mat image = decode_image(files[index]);
        subject.size = size_of(image);
        subject.prepared = predictor.prepare(image);
        if (pixels == Pixels::keep) subject.pixels = image;
      } catch (const InputError& error) {
        subject.problem = error.what();
      }
    }
    return subjects;
  });
  for (size_t batch = 0; batch < batches; ++batch) {
    std::vector<Subject> subjects = prefetcher.next();
    std::vector<Subject*> readable;
    for (Subject& subject : subjects) {
      if (subject.problem.empty()) readable.push_back(&subject);
    }
    if (!readable.empty()) predictor.predict(readable);
    receive(subjects);
  }
}

}  // namespace boxwright
