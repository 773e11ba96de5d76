#include <set>
#include "core/error.h"
#include "data/scenes.h"
#include "engine/trainer.h"
#include "support.h"
#include "tensor_support.h"

namespace boxwright {
namespace {

enum class Poison : uint8_t { loss, gradient, statistic };

// Runs a real network, and spoils the training passes that it is told to.
class Saboteur : public Model {
 public:
  Saboteur(const Network& network, Poison poison, std::set<int> passes)
      : model_(network.model),
        poison_(poison),
        passes_(std::move(passes)),
        statistic_(
            std::ranges::find(network.parameters, Role::statistic, &Parameter::role)->tensor) {}

  NamedTensors forward(const Batch& batch, Mode mode) const override {
    return model_->forward(batch, mode);
  }

  NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const override {
    NamedTensors terms = model_->loss(outputs, targets);
    if (!passes_.contains(++pass_)) return terms;
    at::Tensor& term = terms.begin()->second;
    if (poison_ == Poison::loss) term = term * NAN;
    if (poison_ == Poison::gradient) term = term + (term * 0).sqrt();
    if (poison_ == Poison::statistic) statistic_.fill_(INFINITY);
    return terms;
  }

  Decoded decode(const NamedTensors& outputs) const override { return model_->decode(outputs); }

 private:
  std::shared_ptr<const Model> model_;
  Poison poison_;
  std::set<int> passes_;
  at::Tensor statistic_;
  mutable int pass_ = 0;
};

at::Tensor all_values(const Parameters& parameters) {
  std::vector<at::Tensor> values;
  for (const Parameter& one : parameters) values.push_back(one.tensor.detach().flatten());
  return at::cat(values);
}

class BadSteps : public testing::Test {
 protected:
  void SetUp() override {
    generate_scenes(folder_ / "data", 8, /*seed=*/0, /*as_outlines=*/false);
    data_ = read_training_data(Source({folder_ / "data"}), options_.data);
    plan_ = make_plan(options_, data_.train);
  }

  std::unique_ptr<TrainingState> spoiled(Poison poison, const std::set<int>& passes) const {
    auto state = std::make_unique<TrainingState>(options_, plan_, runtime_, data_);
    state->network.model = std::make_shared<Saboteur>(state->network, poison, passes);
    return state;
  }

  Learner::Outcome step(TrainingState& state) const {
    Laps laps;
    return state.learner
        .step(TrainingBatches(data_.train, options_, plan_, 0, 1).next().parts, /*number=*/0, 0.01,
              laps)
        .outcome;
  }

  void run(TrainingState& state) const {
    const RunFolder folder(folder_ / "run");
    Trainer{options_, plan_, runtime_, data_, &folder, state}.run({});
  }

  TemporaryFolder folder_;
  RunOptions options_{{{"input.size", "64"},
                       {"train.batch", "2"},
                       {"train.steps", "12"},
                       {"train.eval_every_steps", "6"}},
                      Task::detection};
  Runtime runtime_;
  TrainingData data_;
  Plan plan_;
};

TEST_F(BadSteps, ChangeNothing) {
  for (const Poison poison : {Poison::loss, Poison::gradient, Poison::statistic}) {
    const auto state = spoiled(poison, {2});
    ASSERT_EQ(step(*state), Learner::Outcome::learnt);
    const at::Tensor weights = all_values(state->network.parameters);
    const at::Tensor average = state->averaged.network.values.clone();
    const at::Tensor optimizer = all_values(state->learner.state());
    EXPECT_EQ(step(*state), Learner::Outcome::not_finite);
    EXPECT_TRUE(all_values(state->network.parameters).equal(weights));
    EXPECT_TRUE(all_values(state->learner.state()).equal(optimizer));
    EXPECT_TRUE(state->averaged.network.values.equal(average));
    EXPECT_EQ(step(*state), Learner::Outcome::learnt);
  }
}

TEST_F(BadSteps, AreSkippedWhileTheyAreFew) {
  const auto state = spoiled(Poison::loss, {1, 2, 3, 4, 6, 7, 8, 9});
  run(*state);
  EXPECT_EQ(state->counters.summary.skipped_steps, 8);
  EXPECT_TRUE(
      all_values(load_model(folder_ / "run").network.parameters).isfinite().all().item<bool>());
}

TEST_F(BadSteps, InARowStopTheRunAndNameTheirImages) {
  try {
    run(*spoiled(Poison::gradient, {7, 8, 9, 10, 11}));
    FAIL() << "it ran to the end";
  } catch (const Failure& failure) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "train/images/00003.jpg", failure.what());
  }
  EXPECT_EQ(list_checkpoints(folder_ / "run").rbegin()->first, 6);
}

TEST_F(BadSteps, InFp16OnlyLowerTheLossScale) {
  runtime_.precision = at::kHalf;
  const auto state = spoiled(Poison::gradient, {1});
  const Parameters learner = state->learner.state();
  const at::Tensor& scale = std::ranges::find(learner, "loss_scale", &Parameter::name)->tensor;
  const auto before = scale.item<double>();
  const at::Tensor weights = all_values(state->network.parameters);
  EXPECT_EQ(step(*state), Learner::Outcome::overflowed);
  EXPECT_EQ(scale.item<double>(), before / 2);
  EXPECT_TRUE(all_values(state->network.parameters).equal(weights));
}

}  // namespace
}  // namespace boxwright
