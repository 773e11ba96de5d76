#include "engine/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "config/clause.h"
#include "core/error.h"

namespace boxwright {
namespace {

// Part of a schedule that is set in steps, whatever the run's length.
struct Phase {
  enum class Kind : uint8_t { flat, linear, cosine, decay };

  Kind kind = Kind::flat;
  int start = 0;
  double share = 1;
  double factor = 1;
  int every = 1;
  bool stairs = false;
  double least = 0;

  void describe(Schema& schema) {
    const Field& name = schema.choice("name", kind, {"flat", "linear", "cosine", "decay"}, "");
    schema.field("start", start, "").at_least(0);
    schema.field("share", share, "").at_least(0);
    for (Field* field :
         {&schema.field("factor", factor, "").at_least(0),
          &schema.field("every", every, "").at_least(1), &schema.field("stairs", stairs, ""),
          &schema.field("least", least, "").at_least(0)})
      field->only_with(name, {"decay"});
  }

  bool leads_to_next() const { return kind == Kind::linear || kind == Kind::cosine; }
};

double cosine_between(double from, double to, double part) {
  return std::lerp(to, from, (1 + std::cos(std::numbers::pi * part)) / 2);
}

double share_in_phases(const std::vector<Phase>& phases, int64_t step) {
  const auto next = std::ranges::upper_bound(phases, step, {}, &Phase::start);
  const Phase& phase = *std::prev(next);
  const auto taken = static_cast<double>(step - phase.start);
  if (phase.leads_to_next()) {
    const double part = taken / (next->start - phase.start);
    return phase.kind == Phase::Kind::linear ? std::lerp(phase.share, next->share, part)
                                             : cosine_between(phase.share, next->share, part);
  }
  const double decays = phase.stairs ? std::floor(taken / phase.every) : taken / phase.every;
  return std::max(phase.share * std::pow(phase.factor, decays), phase.least);
}

double share_in_shape(const ScheduleOptions& options, int64_t steps, int64_t step, int plateaus) {
  using Kind = ScheduleOptions::Kind;
  const auto now = static_cast<double>(step);
  const auto length = static_cast<double>(steps);
  const double rising = std::floor(options.warmup * length);
  if (now < rising) return (now + 1) / rising;
  const double fallen = (now - rising) / std::max(length - 1 - rising, 1.0);
  switch (options.kind) {
    case Kind::cosine:
      return cosine_between(1, options.final_share, fallen);
    case Kind::steps:
      return std::pow(options.factor, std::ranges::count_if(options.drops, [&](double at) {
                        return now >= std::round(at * length);
                      }));
    case Kind::exponential:
      return std::pow(options.final_share, fallen);
    case Kind::polynomial:
      return std::lerp(options.final_share, 1.0, std::pow(1 - fallen, options.power));
    case Kind::plateau:
      return std::max(std::pow(options.factor, plateaus), options.final_share);
    case Kind::constant:
    case Kind::phases:
      break;
  }
  return 1;
}

}  // namespace

void ScheduleOptions::check() const {
  if (kind == Kind::exponential && final_share == 0)
    throw InputError("An exponential schedule never reaches 0. Raise schedule.final_share.");
  if (kind != Kind::phases) return;
  const auto all = parse_clauses<Phase>(phases, "schedule.phases");
  if (all.empty() || all[0].start != 0 || !std::ranges::is_sorted(all, {}, &Phase::start) ||
      all.back().leads_to_next()) {
    throw InputError(
        "schedule.phases must start at step 0, go in order, and end in a flat or a decay one.");
  }
}

void ScheduleOptions::describe(Schema& schema) {
  const Field& name = schema.choice(
      "name", kind,
      {"cosine", "constant", "steps", "exponential", "polynomial", "plateau", "phases"},
      "How the learning rate falls");
  schema.field("warmup", warmup, "Share of the run in which the learning rate rises")
      .between(0, 1)
      .only_with(name, {"cosine", "constant", "steps", "exponential", "polynomial", "plateau"});
  schema.field("final_share", final_share, "The lowest learning rate, as a share of the highest")
      .between(0, 1)
      .only_with(name, {"cosine", "exponential", "polynomial", "plateau"});
  schema.field("power", power, "The polynomial's degree")
      .between(0.01, 100)
      .only_with(name, {"polynomial"});
  schema.field("drops", drops, "Shares of the run at which the rate drops")
      .between(0, 1)
      .only_with(name, {"steps"});
  schema.field("factor", factor, "What each drop multiplies the rate by")
      .between(0, 1)
      .only_with(name, {"steps", "plateau"});
  schema.field("patience", patience, "Evaluations without a gain before each drop")
      .at_least(1)
      .only_with(name, {"plateau"});
  schema
      .field("phases", phases,
             "Each as `flat`, `linear`, `cosine` or `decay`, with start= and share=")
      .only_with(name, {"phases"});
}

Schedule make_schedule(const ScheduleOptions& options, int64_t steps) {
  if (options.kind != ScheduleOptions::Kind::phases)
    return std::bind_front(share_in_shape, options, steps);
  return [phases = parse_clauses<Phase>(options.phases, "")](int64_t step, int /*plateaus*/) {
    return share_in_phases(phases, step);
  };
}

}  // namespace boxwright
