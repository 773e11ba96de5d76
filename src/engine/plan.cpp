#include "engine/plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/text.h"
#include "data/classes.h"
#include "weights/load.h"

namespace boxwright {
namespace {

int suitable_detection_limit(const Images& images) {
  size_t most = 0;
  for (const Image& image : images) most = std::max(most, image.objects.size());
  return static_cast<int>(std::clamp<size_t>(2 * most, 100, 100000));
}

// A small set needs more passes than a large one, and a tiny one still needs enough steps.
int suitable_epochs(Task task, double images, int batch) {
  const bool detects = task == Task::detection;
  const double least_steps = detects ? 500 : 200;
  const double by_size = std::max((detects ? 130 : 60) / std::pow(images, 0.25), 12.0);
  return static_cast<int>(std::ceil(std::max(by_size, least_steps * batch / images)));
}

}  // namespace

std::vector<double> weigh_classes(const TrainOptions& options, const TrainingData& data) {
  if (options.class_balance == 0 && options.class_weights.empty()) return {};
  const std::vector<std::string> names = names_of(data.classes);
  std::vector<double> shares(names.size());
  for (const Image& image : data.train)
    shares[image.label] += 1 / static_cast<double>(data.train.size());
  std::vector<double> weights;
  weights.reserve(shares.size());
  for (const double share : shares)
    weights.push_back(share > 0 ? std::pow(share, -options.class_balance) : 0);
  for (const auto& [name, factor] : options.class_weights) {
    const auto found = std::ranges::find(names, class_name(name));
    if (found == names.end())
      throw InputError("train.class_weights: the data has no class '{}'. Did you mean {}?", name,
                       nearest_name(name, names));
    weights[found - names.begin()] *= factor;
  }
  const double mean = std::inner_product(shares.begin(), shares.end(), weights.begin(), 0.0);
  if (mean == 0) throw InputError("train.class_weights leaves no image a weight. Raise one.");
  for (double& weight : weights) weight /= mean;
  return weights;
}

int settle_batch(TrainOptions& train, int usual) {
  constexpr int kLeastForEachRank = 4;
  const int ranks = comm::place().ranks;
  const int batch = settle(train.batch, std::max(usual, kLeastForEachRank * ranks));
  if (batch < ranks)
    throw InputError(
        "A batch of {} leaves some of the {} ranks no image. Raise --batch, or start fewer.", batch,
        ranks);
  return batch;
}

void resolve_optimizer(RunOptions& options, int batch) {
  OptimizerOptions& optimizer = options.optimizer;
  if (optimizer.lr_batch > 0) batch = optimizer.lr_batch;
  const bool detects = options.model.task() == Task::detection;
  const bool pretrained = is_pretrained(options.model);
  // A detector's neck and heads are small and new, and learn rare classes only at a high rate.
  const double adam_lr =
      options.model.preset().adam_rate.value_or(detects ? 0.012 : (pretrained ? 0.003 : 0.004));
  // RMSProp's momentum adds gradients up, where Adam's averages them.
  const double adaptive_lr =
      adam_lr * (optimizer.kind == OptimizerOptions::Kind::rmsprop ? 0.1 : 1);
  settle(optimizer.lr, optimizer.keeps_squares() ? adaptive_lr : (detects ? 0.005 : 0.001) * batch);
  // At the full rate, a pretrained backbone would learn a small set by heart. One that is
  // pruned or clustered has more to make up for.
  const double of_pretrained = detects ? 0.25 : (options.compress.pins_weights() ? 0.3 : 0.1);
  settle(optimizer.backbone_share, pretrained ? of_pretrained : (detects ? 0.5 : 1));
  settle(optimizer.weight_decay, optimizer.decays_apart() ? 0.05 : 0.0001);
}

Plan make_plan(RunOptions& options, const Images& train) {
  constexpr size_t kLargeSet = 2000;
  const Task task = options.model.task();
  Plan plan{make_canvas(options.input, task, train)};
  if (task == Task::detection)
    settle(options.model.max_detections, suitable_detection_limit(train));

  const auto images = static_cast<double>(train.size());
  plan.parts = options.train.accumulate;
  const int usual_batch = (task == Task::detection ? 8 : 16) * (train.size() < kLargeSet ? 1 : 2);
  plan.batch = plan.parts * settle_batch(options.train, usual_batch);
  plan.epochs_per_step = plan.batch / images;
  if (options.train.steps) {
    plan.steps = *options.train.steps;
  } else {
    const int epochs = settle(options.train.epochs, suitable_epochs(task, images, plan.batch));
    plan.steps = std::llround(std::ceil(epochs * images / plan.batch));
  }
  const int64_t interval =
      std::min<int64_t>((plan.steps + kUsualEvaluations - 1) / kUsualEvaluations, INT_MAX);
  plan.eval_every_steps = settle(options.train.eval_every_steps, static_cast<int>(interval));
  resolve_optimizer(options, plan.batch);
  return plan;
}

}  // namespace boxwright
