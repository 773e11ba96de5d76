#include "engine/batches.h"
#include "engine/learner.h"
#include "ops/dispatch.h"
#include "tensor_support.h"

namespace boxwright {
namespace {

TEST(Schedule, RisesToTheFullRateAndFallsToItsFinalShare) {
  const ScheduleOptions schedule{0.1, 0.02};
  EXPECT_DOUBLE_EQ(make_schedule(schedule, 101)(0, 0), 0.1);
  EXPECT_DOUBLE_EQ(make_schedule(schedule, 101)(10, 0), 1);
  EXPECT_NEAR(make_schedule(schedule, 101)(55, 0), 0.51, 1e-12);
  EXPECT_NEAR(make_schedule(schedule, 101)(100, 0), 0.02, 1e-12);
  EXPECT_DOUBLE_EQ(make_schedule(schedule, 1)(0, 0), 1);
}

TEST(Schedule, HasEachShape) {
  using Kind = ScheduleOptions::Kind;
  const auto share = [](Kind kind, int64_t step, int plateaus = 0) {
    return make_schedule(ScheduleOptions{0, 0.01, kind, 2, {0.3, 0.6}, 0.2}, 101)(step, plateaus);
  };
  EXPECT_EQ(share(Kind::constant, 100), 1);
  EXPECT_NEAR(share(Kind::exponential, 50), 0.1, 1e-12);
  EXPECT_NEAR(share(Kind::polynomial, 50), 0.01 + 0.99 / 4, 1e-12);
  EXPECT_EQ(share(Kind::steps, 29), 1);
  EXPECT_NEAR(share(Kind::steps, 30), 0.2, 1e-12);
  EXPECT_NEAR(share(Kind::steps, 99), 0.04, 1e-12);
  EXPECT_NEAR(share(Kind::plateau, 5, 2), 0.04, 1e-12);
  EXPECT_NEAR(share(Kind::plateau, 5, 9), 0.01, 1e-12);
}

void take_step(Optimizer& optimizer, double lr, double loss_scale = 1) {
  optimizer.step(at::scalar_tensor(lr), at::scalar_tensor(loss_scale), at::ones({}, at::kBool));
  optimizer.clear_gradients();
}

// A weight and a bias that start at 1, after two steps with gradients of 3 and 4.
std::pair<double, double> after_two_steps(const OptimizerOptions& options, double loss_scale = 1) {
  Parameters parameters;
  const Scope scope(parameters, 0);
  const at::Tensor weight = (scope / "backbone").constant("weight", 1, 1, Role::weight);
  const at::Tensor bias = scope.constant("bias", 1, 1, Role::offset);
  Optimizer optimizer(parameters, options);
  for (int step = 0; step < 2; ++step) {
    ((3 * weight + 4 * bias) * loss_scale).sum().backward();
    take_step(optimizer, /*lr=*/0.1, loss_scale);
  }
  return {weight.item<double>(), bias.item<double>()};
}

TEST(Optimizer, SgdClipsDecaysAndKeepsMomentumAtAnyLossScale) {
  for (const double loss_scale : {1, 1024}) {
    const auto [weight, bias] = after_two_steps(
        {OptimizerOptions::Kind::sgd, {}, 0.5, 0.1, 0.9, /*clip_norm=*/1}, loss_scale);
    const double first = 0.6 + 0.1;
    const double between = 1 - 0.05 * first;
    EXPECT_NEAR(weight, between - 0.05 * (0.9 * first + 0.6 + 0.1 * between), 1e-6);
    EXPECT_NEAR(bias, 1 - 0.1 * 0.8 * (1 + 1.9), 1e-6);
  }
}

// The figures are those of torch.optim, with the same settings.
TEST(Optimizer, EachKindMatchesPyTorch) {
  using Kind = OptimizerOptions::Kind;
  for (const auto& [kind, momentum, weight, bias] :
       std::to_array<std::tuple<Kind, double, double, double>>(
           {{Kind::adamw, 0.9, 0.8902750, 0.8000000},
            {Kind::adam, 0.9, 0.9000019, 0.8000000},
            {Kind::sgd, 0, 0.6907750, 0.2000000},
            {Kind::nesterov, 0.9, 0.2882477, -0.8440000},
            {Kind::rmsprop, 0.9, -0.3015617, -1.6088811}})) {
    const auto result = after_two_steps({kind, {}, 0.5, 0.1, momentum, 0});
    EXPECT_NEAR(result.first, weight, 1e-5);
    EXPECT_NEAR(result.second, bias, 1e-5);
  }
}

// The figures are those of torch.optim.Muon with `match_rms_adamw`, which iterates in bf16.
TEST(Optimizer, MuonMatchesPyTorchAndSkipsAsTheOthers) {
  Parameters parameters;
  const at::Tensor weight = Scope(parameters, 0).weight({8, 16, 1, 1});
  const at::Tensor bias = Scope(parameters, 0).constant("bias", 1, 1, Role::offset);
  weight.detach().fill_(1);
  Optimizer optimizer(parameters, {OptimizerOptions::Kind::muon, {}, 1, 0.1, 0.9, 0});
  for (const double rate : {0.1, double{NAN}, 0.3}) {
    const at::Tensor gradient = (at::arange(128.0).square() * rate).sin().view_as(weight);
    ((weight * gradient).sum() + 4 * bias).sum().backward();
    take_step(optimizer, 0.1);
  }
  EXPECT_LT(relative_error(weight.flatten().slice(0, 0, 4) - 1,
                           at::tensor({-0.03128, -0.06230, -0.07122, -0.07568})),
            0.05);
  EXPECT_NEAR(bias.item<double>(), 0.8, 1e-5);  // As under AdamW.
}

// The figures are those of Keras 2.8's optimisers, with the same settings.
TEST(Optimizer, EachKindMatchesTensorFlow) {
  using Kind = OptimizerOptions::Kind;
  for (const auto& [kind, expected] : std::to_array<std::pair<Kind, double>>(
           {{Kind::adam, 0.9745408}, {Kind::sgd, 0.16}, {Kind::rmsprop, -0.0239270}})) {
    Parameters parameters;
    const at::Tensor value = Scope(parameters, 0).constant("bias", 1, 1, Role::offset);
    OptimizerOptions options{kind, {}, 1, 0, 0.9, 0, kind == Kind::adam ? 0.999 : 0.99, 0.5};
    options.convention = OptimizerOptions::Convention::tensorflow;
    Optimizer optimizer(parameters, options);
    for (const double lr : {0.1, 0.02}) {
      (4 * value).sum().backward();
      take_step(optimizer, lr);
    }
    EXPECT_NEAR(value.item<double>(), expected, 1e-5);
  }
}

TEST(Optimizer, OfEachKindChangesNothingInASkippedStep) {
  for (int variant = 0; variant < 10; ++variant) {
    Parameters parameters;
    const at::Tensor value = Scope(parameters, 0).constant("weight", 3, 1, Role::weight);
    OptimizerOptions options{static_cast<OptimizerOptions::Kind>(variant / 2), {}, 1, 0.1};
    options.convention = static_cast<OptimizerOptions::Convention>(variant % 2);
    Optimizer optimizer(parameters, options);
    const auto after = [&](double gradient) {
      (gradient * value).sum().backward();
      take_step(optimizer, 0.1);
      at::Tensor all = value.detach();
      for (const Parameter& one : optimizer.state()) all = at::cat({all, one.tensor.flatten()});
      return all;
    };
    EXPECT_TRUE(after(NAN).slice(0, 0, 3).equal(at::ones({3}))) << variant;
    const at::Tensor learnt = after(2);
    EXPECT_LT(learnt[0].item<double>(), 1) << variant;
    EXPECT_TRUE(after(INFINITY).equal(learnt)) << variant;
  }
}

TEST(Optimizer, TheFirstMatchingGroupCounts) {
  OptimizerOptions options{OptimizerOptions::Kind::sgd, {}, 0.5, 0.1, 0, 0};
  options.lr_groups = {{"*.weight", 0}, {"*", 2}};
  options.decay_groups = {{"bias", 1}};
  const auto [weight, bias] = after_two_steps(options);
  EXPECT_EQ(weight, 1);
  EXPECT_NEAR(bias, -0.8, 1e-6);
}

TEST(Average, ForgetsItsStartAndThenFollowsSlowly) {
  EXPECT_EQ(share_in_average(at::scalar_tensor(1), 0.9).item<float>(), 1);
  EXPECT_FLOAT_EQ(share_in_average(at::scalar_tensor(31), 0.9).item<float>(), 0.25F);
  EXPECT_FLOAT_EQ(share_in_average(at::scalar_tensor(1000), 0.9).item<float>(), 0.1F);
}

class DenseModel : public testing::Test {
 protected:
  NamedTensors loss_of(const std::vector<Object>& objects) const {
    const Batch batch = make_batch(images_, std::array{Truth{objects}, Truth{objects}});
    return network_.model->loss(network_.model->forward(batch, {true, at::kFloat}), batch.targets);
  }

 private:
  Network network_{ModelOptions({}, Task::detection), /*classes=*/2, /*seed=*/0};
  at::Tensor images_ = at::randint(256, {2, 64, 96, 3}, at::kByte);
};

TEST_F(DenseModel, LearnsOnlyBackgroundFromEmptyImages) {
  const NamedTensors losses = loss_of({});
  EXPECT_EQ(losses.at("box").item<double>(), 0);
  EXPECT_GT(losses.at("class").item<double>(), 0);
}

TEST_F(DenseModel, IgnoresACrowdsOwnClassInsideIt) {
  const auto class_loss = [&](const std::vector<Object>& crowds) {
    return loss_of(crowds).at("class").item<double>();
  };
  const Box whole{0, 0, 96, 64};
  EXPECT_NEAR(class_loss({{whole, 0, 0, true}}) / class_loss({}), 0.5, 0.1);
  EXPECT_EQ(class_loss({{whole, 0, 0, true}, {whole, 0, 1, true}}), 0);
}

TEST_F(DenseModel, HasTheSameLossesThroughTheReferenceOperations) {
  const std::vector<Object> objects{{{5, 8, 40, 30}, 0, 1}, {{50, 20, 9, 33}, 0, 0}};
  const NamedTensors tuned = loss_of(objects);
  const ops::KernelScope reference(ops::Kernels::reference);
  for (const auto& [name, value] : loss_of(objects))
    EXPECT_LT(relative_error(tuned.at(name), value), 1e-4) << name;
}

}  // namespace
}  // namespace boxwright
