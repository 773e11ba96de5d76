#include "export/onnx_predictor.h"

#include <nlohmann/json.hpp>

#include "export/session.h"
#include "export/signature.h"

namespace boxwright {
namespace exporting {
namespace {

class CompleteExport : public Predictor {
 public:
  CompleteExport(ModelInfo model_info, std::unique_ptr<Session> session)
      : Predictor(std::move(model_info)), session_(std::move(session)) {}

  cv::Mat prepare(const cv::Mat& image) const override { return image; }

  // Images of different sizes cannot share a tensor.
  void predict(std::span<Subject* const> batch) const override {
    for (Subject* subject : batch) {
      const auto [width, height] = subject->size;
      const NamedTensors outputs =
          session_->run(at::from_blob(subject->prepared.data, {1, height, width, 3}, at::kByte));
      if (info.task() == Task::detection) {
        subject->prediction.detections = read_detections(outputs, 0, info.classes, subject->size);
      } else {
        subject->prediction.probabilities = row_of(outputs.at(kProbabilities), 0);
      }
    }
  }

 private:
  std::unique_ptr<Session> session_;
};

class RawExport : public CanvasPredictor {
 public:
  RawExport(ModelInfo model_info, std::unique_ptr<Session> session)
      : CanvasPredictor(std::move(model_info)), session_(std::move(session)) {
    if (info.task() != Task::detection) return;
    const auto rule = nlohmann::json::parse(session_->metadata()[kSuppressionKey]);
    suppression_ = {rule.at("max_iou"), rule.at("min_score"), rule.at("limit"),
                    rule.value("softness", 0.0), rule.value("class_limit", 0)};
  }

 private:
  Decoded run(const Batch& batch, std::span<Subject* const> /*subjects*/) const override {
    std::map<std::string, std::vector<at::Tensor>> outputs;
    for (const at::Tensor& canvas : batch.images.to(at::kFloat).split(1)) {
      for (const auto& [name, tensor] : session_->run(canvas)) outputs[name].push_back(tensor);
    }
    const auto whole = [&](const char* name) { return at::cat(outputs.at(name)); };
    if (info.task() != Task::detection) return {{}, whole(kProbabilities)};
    return {ops::nms(whole(kRawBoxes), whole(kRawScores), suppression_), {}};
  }

  std::unique_ptr<Session> session_;
  ops::Suppression suppression_;
};

}  // namespace

std::vector<Detection> read_detections(const NamedTensors& outputs, int64_t image,
                                       std::span<const Class> classes, Size size) {
  const at::Tensor all_ids = outputs.at(kClasses).to(at::kLong);
  const auto ids = all_ids.accessor<int64_t, 2>()[image];
  const auto boxes = outputs.at(kBoxes).accessor<float, 3>()[image];
  const auto scores = outputs.at(kScores).accessor<float, 2>()[image];
  std::vector<Detection> detections(outputs.at(kCount)[image].item<int64_t>());
  for (int64_t i = 0; i < std::ssize(detections); ++i) {
    const Box share = Box::from_corners(boxes[i][1], boxes[i][0], boxes[i][3], boxes[i][2]);
    const auto label = std::ranges::find(classes, ids[i], &Class::id) - classes.begin();
    TORCH_CHECK(label < std::ssize(classes), "the metadata has no class ", ids[i]);
    detections[i] = {share.scaled(size.width, size.height), scores[i], static_cast<int>(label)};
    if (outputs.contains(kMasks))
      detections[i].mask = mask_over(detections[i].box, outputs.at(kMasks)[image][i], size);
  }
  return detections;
}

}  // namespace exporting

std::unique_ptr<Predictor> open_onnx(std::string_view bytes, const std::string& name, int threads) {
  using namespace exporting;
  auto session = std::make_unique<Session>(bytes, name, threads);
  Metadata metadata = session->metadata();
  ModelInfo info = read_model_info(metadata, name);
  if (metadata[kFormKey] == kRawForm)
    return std::make_unique<RawExport>(std::move(info), std::move(session));
  return std::make_unique<CompleteExport>(std::move(info), std::move(session));
}

}  // namespace boxwright
