#include "engine/learner.h"

#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>

#include <bit>

#include "engine/gpu_memory.h"
#include "ops/dispatch.h"

namespace boxwright {
namespace {

bool has_one_shape(const RunOptions& options) {
  return options.input.short_side == 0 && options.augment.multi_scale == 0;
}

// At a momentum of 0.003, the first statistics would still spoil evaluations after 1,000 steps. It
// falls in halves, since each new value needs a new graph.
double least_norm_momentum(int64_t step) {
  return 0.1 / static_cast<double>(std::bit_floor<uint64_t>(step / 100 + 1));
}

at::Tensor read_back(const at::Tensor& result) {
  // A plain copy would wait for ever for a rank that has hung.
  if (!result.is_cpu() && !comm::is_alone()) {
    const c10::Stream stream =
        c10::impl::VirtualGuardImpl(result.device().type()).getStream(result.device());
    comm::wait_until([&] { return stream.query(); });
  }
  return result.cpu();
}

void run_within(std::span<const std::unique_ptr<Hook>> hooks, int64_t step,
                const std::function<void()>& take_step) {
  if (hooks.empty()) {
    take_step();
  } else {
    hooks[0]->around_step(step, [&] { run_within(hooks.subspan(1), step, take_step); });
  }
}

}  // namespace

Learner::Learner(const Network& network, const Network* average, const RunOptions& options,
                 const Runtime& runtime, Hooks hooks)
    : network_(network),
      average_(average != nullptr ? average->values : at::Tensor()),
      highest_decay_(options.train.ema),
      shares_norms_(options.train.sync_norm),
      precision_(runtime.precision),
      tunes_convolutions_(has_one_shape(options) && !options.runtime.deterministic),
      hooks_(std::move(hooks)),
      optimizer_(network.parameters, options.optimizer, runtime.precision),
      gradient_sums_(optimizer_.learnt()),
      lr_(at::zeros({}, runtime.device)),
      loss_scale_(at::full_like(lr_, 1 << 14)),
      steps_at_scale_(at::zeros_like(lr_)) {
  if (runtime.record && has_one_shape(options) && !network.model->waits_for_the_host())
    graphs_.emplace(runtime.record);
}

Learner::Result Learner::step(std::span<const Batch> parts, int64_t number, double lr, Laps& laps) {
  const double least_momentum = least_norm_momentum(number);
  const ops::LeastMomentumScope early(least_momentum);
  // Not in validation, whose new threads would each time every convolution again.
  at::globalContext().setBenchmarkCuDNN(tunes_convolutions_);
  const auto untune = c10::make_scope_exit([] { at::globalContext().setBenchmarkCuDNN(false); });
  lr_.fill_(lr);
  at::Tensor numbers;
  const auto alterations = std::ranges::count_if(
      hooks_, [&](const std::unique_ptr<Hook>& hook) { return hook->alters_step(number); });
  try {
    const auto learn_from = [&](std::span<const Batch> given) { return learn(given, laps); };
    run_within(hooks_, number, [&] {
      numbers = read_back(graphs_ ? graphs_->run(parts, {least_momentum, alterations}, learn_from)
                                  : learn_from(parts));
    });
  } catch (const c10::OutOfMemoryError&) {
    graphs_.reset();
    optimizer_.clear_gradients();
    refuse_as_too_large(network_, parts, precision_);
  }
  laps.end(lr_.is_cpu() ? "optimizer" : "gpu");

  const auto* value = numbers.const_data_ptr<double>();
  Result result;
  for (const std::string& name : loss_names_) result.losses[name] = *value++;
  result.outcome = static_cast<Outcome>(*value);
  return result;
}

at::Tensor Learner::learn(std::span<const Batch> parts, Laps& laps) {
  const comm::Together together(shares_norms_);
  const at::Tensor& statistics = network_.statistics;
  const at::Tensor earlier_statistics = statistics.clone();
  const at::Tensor scale = precision_ == at::kHalf ? loss_scale_ : at::ones_like(loss_scale_);
  at::Tensor losses = comm::total(find_gradients(parts, scale, laps));

  const c10::NoGradGuard no_gradients;
  // Ranks that measure alone must still hold one model, for a checkpoint to hold them all.
  if (!shares_norms_)
    statistics.copy_(earlier_statistics +
                     comm::total(statistics - earlier_statistics) / comm::place().ranks);
  if (const auto penalty = optimizer_.add_penalty(scale)) {
    losses = at::cat({losses, penalty->to(at::kDouble).view({1})});
    loss_names_.emplace_back("regularization");
  }
  // An activation can clamp a NaN away, so a finite loss does not vouch for the statistics.
  const at::Tensor is_sound = losses.sum().isfinite() & statistics.isfinite().all();
  const at::Tensor has_learnt = optimizer_.step(lr_, scale, is_sound);
  const at::Tensor has_overflowed = is_sound & ~has_learnt & (scale > 1);
  optimizer_.clear_gradients();
  statistics.copy_(at::where(has_learnt, statistics, earlier_statistics));
  if (precision_ == at::kHalf) adjust_loss_scale(has_learnt, has_overflowed);
  if (average_.defined())
    average_.lerp_(network_.values,
                   share_in_average(optimizer_.steps_taken(), highest_decay_) * has_learnt);

  const auto code = [](Outcome outcome) { return static_cast<double>(outcome); };
  const at::Tensor outcome =
      at::where(has_learnt, code(Outcome::learnt),
                at::where(has_overflowed, code(Outcome::overflowed), code(Outcome::not_finite)));
  return at::cat({losses, outcome.to(at::kDouble).view({1})});
}

at::Tensor Learner::find_gradients(std::span<const Batch> parts, const at::Tensor& scale,
                                   Laps& laps) {
  const Model& model = *network_.model;
  std::vector<at::Tensor> of_parts;
  for (const Batch& part : parts) {
    const NamedTensors outputs = model.forward(part, {true, precision_});
    laps.end("forward");
    std::vector<at::Tensor> terms;
    loss_names_.clear();
    for (const auto& [name, term] : model.loss(outputs, part.targets)) {
      loss_names_.push_back(name);
      terms.push_back(term.to(at::kDouble));
    }
    const at::Tensor losses = at::stack(terms) / std::ssize(parts);
    of_parts.push_back(losses.detach());
    laps.end("loss");
    const auto backward = [&] { (losses.sum() * scale).backward(); };
    if (&part == &parts.back()) {
      gradient_sums_.sum_during(backward);
    } else {
      backward();
    }
    laps.end("backward");
  }
  return at::stack(of_parts).sum(0);
}

bool Learner::is_settled(int64_t steps_taken) const {
  return std::ranges::all_of(hooks_, [&](const std::unique_ptr<Hook>& hook) {
    return hook->has_taken_effect(steps_taken);
  });
}

Parameters Learner::state() const {
  Parameters state = optimizer_.state();
  state.insert(state.end(), {{"loss_scale", loss_scale_}, {"steps_at_scale", steps_at_scale_}});
  for (const auto& hook : hooks_) std::ranges::copy(hook->state(), std::back_inserter(state));
  return state;
}

// It stays as high as it can, since small gradients vanish in fp16.
void Learner::adjust_loss_scale(const at::Tensor& has_learnt,
                                const at::Tensor& has_overflowed) const {
  constexpr int kStepsToDouble = 2000;
  const at::Tensor doubles = steps_at_scale_.add_(has_learnt) >= kStepsToDouble;
  loss_scale_.mul_(at::where(doubles, 2.0, at::where(has_overflowed, 0.5, 1.0)));
  steps_at_scale_.masked_fill_(doubles | has_overflowed, 0);
}

at::Tensor share_in_average(const at::Tensor& steps_taken, double highest_decay) {
  return (10 / (steps_taken + 9)).clamp_min(1 - highest_decay);
}

}  // namespace boxwright
