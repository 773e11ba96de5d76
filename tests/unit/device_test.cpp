// Whole runs on a GPU, or else on its stand-in, beside the same on the CPU.

#include "core/text.h"
#include "data/scenes.h"
#include "engine/batches.h"
#include "engine/training_state.h"
#include "engine/validation.h"
#include "stand_in_gpu.h"
#include "support.h"
#include "tensor_support.h"

namespace boxwright {
namespace {

Runtime on_a_device(at::ScalarType precision) {
  Runtime runtime{precision, 1, 1, stand_in::kDevice, stand_in::record};
  if (gpu::count() == 0) return runtime;
  runtime.device = {at::kCUDA, 0};
  runtime.record = gpu::make_graph_recorder();
  gpu::select(runtime.device);
  return runtime;
}

Settings settings_in(const std::string& words) {
  const std::string all =
      "input.size=64 train.batch=2 train.steps=4 model.backbone.width=0.35 "
      "" +
      words;
  Settings settings;
  for (const std::string_view word : split(all, " ")) settings.push_back(parse_override(word));
  return settings;
}

class OnADevice : public testing::TestWithParam<std::string> {
 protected:
  struct Outcome {
    std::vector<double> losses;
    at::Tensor average;
  };

  static void SetUpTestSuite() {
    c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  }

  void prepare(const std::string& words) {
    options_ = RunOptions(settings_in(words), Task::detection);
    generate_scenes(folder_ / "data", 8, /*seed=*/0, /*as_outlines=*/true);
    data_ = read_training_data(Source({folder_ / "data"}).with_outlines(), options_.data);
    if (options_.model.task() == Task::detection) options_.model.max_detections = 4;
    plan_ = make_plan(options_, data_.train);
  }

  Outcome train(const Runtime& runtime) const {
    TrainingState state(options_, plan_, runtime, data_);
    state.begin();
    TrainingBatches batches(data_.train, options_, plan_, 0, 1, runtime.device);
    Outcome outcome;
    Laps laps;
    for (int step = 0; step < plan_.steps; ++step) {
      // The last step has another momentum in its normalisation, and so another graph.
      const int64_t number = step + 1 < plan_.steps ? step : 1000;
      const auto result = state.learner.step(batches.next().parts, number, 1e-4 * (step + 1), laps);
      outcome.losses.push_back(total_of(result.losses));
    }
    outcome.losses.push_back(total_of(
        validate(state.averaged, data_.val, runtime, false).value_or(EvaluationEvent()).losses));
    outcome.average = state.averaged.network.values.cpu();
    return outcome;
  }

  TemporaryFolder folder_;
  RunOptions options_{{}, Task::detection};
  TrainingData data_;
  Plan plan_;
};

TEST_P(OnADevice, GraphsLearnWhatTheCpuDoes) {
  prepare(GetParam());
  const Outcome expected = train({at::kDouble});
  const Outcome actual = train(on_a_device(at::kDouble));
  // Targets are in fp32 whatever the network is in, and a GPU rounds their arithmetic otherwise.
  const double tolerance = gpu::count() > 0 ? 1e-3 : 1e-6;
  EXPECT_LT(relative_error(at::tensor(actual.losses), at::tensor(expected.losses)), tolerance);
  EXPECT_LT(relative_error(actual.average, expected.average), tolerance);
}

constexpr const char* kFewRegions =
    " model.neck.width=16 model.proposals.width=16 model.regions.width=16 model.regions.samples=8"
    " model.proposals.training_count=6 model.proposals.training_candidates=20 optimizer.name=sgd";

INSTANTIATE_TEST_SUITE_P(
    EachFamily, OnADevice,
    testing::Values(
        "model.name=dense_mobilenetv1 train.accumulate=2 model.norm_momentum=0.01",
        "model.name=classifier_resnet18 optimizer.name=rmsprop optimizer.l2_groups=*=0.01",
        "model.name=ssd_mobilenetv1 optimizer.name=sgd optimizer.convention=tensorflow",
        "model.name=efficientdet_d0 model.neck.depth=1 optimizer.convention=tensorflow",
        "model.name=dfine_n model.width=16 model.denoising.pairs=4 optimizer.name=sgd",
        "model.name=centernet_mobilenetv1 model.width=8",
        "model.name=yolov3_mobilenetv1 model.width=8",
        std::string("model.name=cascade_mask_rcnn_mobilenetv1 model.mask.width=8") + kFewRegions));

TEST_F(OnADevice, Fp16AndItsLossScaleFitInAGraph) {
  prepare("model.name=dense_mobilenetv1");
  const Outcome actual = train(on_a_device(at::kHalf));
  EXPECT_NEAR(actual.losses[0] / train({at::kFloat}).losses[0], 1, 0.2);
  EXPECT_TRUE(actual.average.isfinite().all().item<bool>());
}

TEST_F(OnADevice, TooLargeABatchIsRefusedWithOneThatFits) {
  prepare("model.name=dense_mobilenetv1 train.batch=32 input.size=128");
  // The largest map has 24 channels of 64 x 64, and the images' is smaller.
  const stand_in::MemoryLimit limit(size_t{9} * 24 * 64 * 64 * sizeof(float));
  try {
    train({at::kFloat, 1, 1, stand_in::kDevice});
    FAIL() << "it fitted";
  } catch (const Failure& failure) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "--batch 8 train.accumulate=4", failure.what());
  }
}

TEST(StandInGpu, RefusesWhatAGpuWould) {
  const at::Tensor there = at::ones({2}).to(stand_in::kDevice);
  EXPECT_THROW(there + at::ones({2}), c10::Error);
  EXPECT_THROW(stand_in::record([&] { there.sum().item<float>(); }), c10::Error);
  EXPECT_THROW(stand_in::record([&] { at::ones({2}).to(stand_in::kDevice); }), c10::Error);
  const gpu::Replay replay = stand_in::record([&] { there.add_(there * 2); });
  EXPECT_EQ(there[0].item<float>(), 1);
  replay();
  replay();
  EXPECT_EQ(there[0].item<float>(), 9);
}

}  // namespace
}  // namespace boxwright
