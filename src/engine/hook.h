#pragma once

#include <functional>
#include <memory>

#include "models/presets.h"

namespace boxwright {

// Changes what training steps do, without the loop's or the model's knowing how.
class Hook {
 public:
  virtual ~Hook() = default;

  // Calls `take_step` once. Steps count from 0.
  virtual void around_step(int64_t step, const std::function<void()>& take_step) = 0;
  // Whether that step computes anything else than it would without the hook.
  virtual bool alters_step(int64_t /*step*/) const { return false; }
  // Until it has, no model is kept as the best.
  virtual bool has_taken_effect(int64_t steps_taken) const = 0;
  // All that a resumed run needs of it.
  virtual Parameters state() const { return {}; }
};

using Hooks = std::vector<std::unique_ptr<Hook>>;

// For a run of so many steps.
using HookMaker =
    std::function<Hooks(const Network& network, const Network& average, int64_t steps)>;

}  // namespace boxwright
