#include "engine/benchmark.h"

#include <sys/resource.h>

#include "core/error.h"
#include "core/log.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "data/outline.h"
#include "engine/batch_tensors.h"
#include "engine/batches.h"
#include "engine/learner.h"

namespace boxwright {
namespace {

Batch generate_batch(int images, Size size, int classes, bool with_masks) {
  constexpr int kObjectsPerImage = 8;  // About COCO's mean.
  Random random(0);
  const at::Tensor pixels = at::empty({images, size.height, size.width, 3}, at::kByte);
  for (uint8_t& level : std::span(pixels.data_ptr<uint8_t>(), pixels.numel()))
    level = random.below(256);
  std::vector<Truth> truths(images);
  for (Truth& truth : truths) {
    truth.label = static_cast<int64_t>(random.below(classes));
    truth.random = random;
    for (int i = 0; i < kObjectsPerImage; ++i) {
      const Box share{random.uniform(0, 0.5), random.uniform(0, 0.5), random.uniform(0.05, 0.5),
                      random.uniform(0.05, 0.5)};
      Object& object = truth.objects.emplace_back(Object{share.scaled(size.width, size.height), 0,
                                                         static_cast<int>(random.below(classes))});
      if (with_masks) object.outline = std::make_shared<Outline>(Outline::of_ellipse(object.box));
    }
  }
  return make_batch(pixels, truths);
}

double peak_megabytes() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

}  // namespace

BenchmarkResult run_benchmark(RunOptions options, int classes, const Runtime& runtime) {
  constexpr int kWarmUpSteps = 3;
  const int images = settle_batch(options.train, 16);
  const Size size = make_canvas(options.input, options.model.task(), {}).size;
  const int steps = options.train.steps.value_or(10);
  note("Timing {} steps of {}: {} images of {} x {}, {} classes, {}", steps, options.model.name,
       images, size.width, size.height, classes, runtime.description());
  resolve_optimizer(options, images);
  Network network(options.model, classes, options.train.seed, options.freezing());
  network.move_to(runtime.device, runtime.precision);
  Learner learner(network, /*average=*/nullptr, options, runtime);
  const Batch batch = uploaded(generate_batch(static_cast<int>(comm::share_of(images).count), size,
                                              classes, options.model.has_masks()),
                               runtime.device);

  std::vector<double> seconds;
  Laps laps;
  for (int step = -kWarmUpSteps; step < steps; ++step) {
    const Stopwatch stopwatch;
    if (step == 0) laps = {};
    if (learner.step({&batch, 1}, /*number=*/0, options.optimizer.lr_for(images), laps).outcome ==
        Learner::Outcome::not_finite)
      throw Failure("The loss is not finite, so the timing would leave out the optimiser.");
    if (step >= 0) seconds.push_back(stopwatch.seconds());
  }
  std::ranges::sort(seconds);
  const double median = (seconds[(steps - 1) / 2] + seconds[steps / 2]) / 2;
  return {images / median, peak_megabytes(), steps, laps};
}

BenchmarkResult time_loader(RunOptions options, const Images& images, const Runtime& runtime) {
  const int steps = options.train.steps.value_or(100);
  Plan plan = make_plan(options, images);
  // The first mosaics wait for images that later ones find decoded.
  const int warm_up_steps = static_cast<int>(kRecentImages) / plan.batch + 1;
  plan.steps = warm_up_steps + steps;
  note("Timing the loader on {} batches of {} at {} x {}, with {}", steps, plan.batch,
       plan.canvas.size.width, plan.canvas.size.height, count_of(runtime.loader_threads, "thread"));
  TrainingBatches batches(images, options, plan, /*first_step=*/0, runtime.loader_threads,
                          runtime.device);
  for (int step = 0; step < warm_up_steps; ++step) batches.next();
  const Stopwatch stopwatch;
  for (int step = 0; step < steps; ++step) batches.next();
  return {steps * plan.batch / stopwatch.seconds(), peak_megabytes(), steps};
}

}  // namespace boxwright
