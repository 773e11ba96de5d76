#include "compress/compress.h"

#include "compress/clustering.h"
#include "compress/pruning.h"
#include "compress/rounding.h"

namespace boxwright {
namespace {

using namespace compress;

// The last step is the latest, so that whatever is set for the run's end still happens in it.
int64_t step_at(double share, int64_t steps) {
  return std::min(static_cast<int64_t>(share * static_cast<double>(steps)), steps - 1);
}

class Quantizing : public Hook {
 public:
  Quantizing(int64_t first_step, int64_t steps) : first_step_(first_step), steps_(steps) {}

  void around_step(int64_t step, const std::function<void()>& take_step) override {
    const ops::ChainScope rounding(alters_step(step) ? run_rounded : nullptr);
    take_step();
  }
  bool alters_step(int64_t step) const override { return step >= first_step_; }
  // Validation does not round, so it would favour a model that has hardly been trained to.
  bool has_taken_effect(int64_t steps_taken) const override {
    return 2 * steps_taken > first_step_ + steps_;
  }

 private:
  int64_t first_step_;
  int64_t steps_;
};

// Prunes and then clusters, a share of the weights in each round. Those that are still free make
// up for the others in between.
class Pinning : public Hook {
 public:
  Pinning(const CompressOptions& options, const Network& network, const Network& average,
          int64_t steps)
      : options_(options),
        steps_(steps),
        pruning_rounds_(options.sparsity > 0 ? kPruningRounds : 0),
        rounds_(pruning_rounds_ + (options.clusters > 0 ? kClusteringRounds : 0)),
        layers_(pinnable_layers(network.parameters, average.parameters,
                                magnitudes_for(options.clusters, options.sparsity > 0))),
        rounds_done_(at::zeros({}, network.values.device())) {}

  void around_step(int64_t step, const std::function<void()>& take_step) override {
    for (; rounds_done() < rounds_ && step_of(rounds_done()) <= step; rounds_done_ += 1) {
      pin_more(rounds_done());
      hold();
    }
    take_step();
    if (rounds_done() > 0) hold();
  }

  bool has_taken_effect(int64_t /*steps_taken*/) const override { return rounds_done() == rounds_; }

  Parameters state() const override {
    Parameters state{{"pinning_rounds", rounds_done_}};
    for (const PinnedLayer& layer : layers_) {
      state.push_back({"pins." + layer.name, layer.pins});
      if (options_.clusters > 0) state.push_back({"magnitudes." + layer.name, layer.magnitudes});
    }
    return state;
  }

 private:
  static constexpr int kPruningRounds = 12;
  static constexpr int kClusteringRounds = 6;

  int rounds_done() const { return rounds_done_.item<int>(); }

  int64_t step_of(int round) const {
    return step_at(std::lerp(options_.start, options_.end, round / (rounds_ - 1.0)), steps_);
  }

  void pin_more(int round) const {
    if (round < pruning_rounds_) {
      prune(layers_, options_.sparsity * pruned_share((round + 1.0) / pruning_rounds_));
      return;
    }
    for (const PinnedLayer& layer : layers_) {
      if (layer.is_depthwise) continue;
      if (round == pruning_rounds_) choose_magnitudes(layer);
      cluster(layer, round + 1 < rounds_ ? 0.5 : 1);
    }
  }

  void hold() const {
    for (const PinnedLayer& layer : layers_) layer.hold();
  }

  CompressOptions options_;
  int64_t steps_;
  int pruning_rounds_;
  int rounds_;
  std::vector<PinnedLayer> layers_;
  at::Tensor rounds_done_;
};

}  // namespace

HookMaker compression(const CompressOptions& options) {
  return [options](const Network& network, const Network& average, int64_t steps) {
    Hooks hooks;
    if (options.pins_weights())
      hooks.push_back(std::make_unique<Pinning>(options, network, average, steps));
    if (options.quantize)
      hooks.push_back(std::make_unique<Quantizing>(step_at(options.quantize_from, steps), steps));
    return hooks;
  };
}

}  // namespace boxwright
