#include "export/export.h"

#include "core/error.h"
#include "tensor_support.h"

namespace boxwright {
namespace {

using Change = std::function<at::Tensor(const at::Tensor&)>;

// A classifier of an image's mean colour.
class MeanColour : public Model {
 public:
  explicit MeanColour(Change change) : change_(std::move(change)) {}

  NamedTensors forward(const Batch& batch, Mode /*mode*/) const override {
    return {{"colour", change_(batch.images.to(at::kFloat).mean({1, 2}) / 255)}};
  }
  NamedTensors loss(const NamedTensors& /*outputs*/, const Targets& /*targets*/) const override {
    return {};
  }
  Decoded decode(const NamedTensors& outputs) const override { return {{}, outputs.at("colour")}; }

 private:
  Change change_;
};

std::string failure_to_export(const Change& change) {
  const ModelOptions options({}, Task::classification);
  TrainedModel model{{options, {{"red", 1}, {"green", 2}, {"blue", 3}}, {{64, 32}}},
                     Network(options, /*classes=*/3, /*seed=*/0)};
  model.network.model = std::make_shared<MeanColour>(change);
  try {
    export_onnx(model, {}, /*threads=*/1);
    return "";
  } catch (const Failure& failure) {
    return failure.what();
  }
}

TEST(Export, FollowsWhateverTheModelDoes) {
  EXPECT_EQ(failure_to_export([](const at::Tensor& x) { return (x * x - 0.2).sigmoid(); }), "");
}

TEST(Export, NamesAnOperationThatItCannotWrite) {
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "aten::erfinv",
                      failure_to_export([](const at::Tensor& x) { return x.erfinv(); }));
}

TEST(Export, CatchesABatchSizeThatWasRecordedAsAConstant) {
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "differs from the model in its probabilities",
                      failure_to_export([](const at::Tensor& x) { return x / x.size(0); }));
}

}  // namespace
}  // namespace boxwright
