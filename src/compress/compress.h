#pragma once

#include "engine/hook.h"
#include "engine/options.h"

namespace boxwright {

inline bool compresses(const CompressOptions& options) {
  return options.quantize || options.pins_weights();
}

// The hooks that the options ask for, which may be none.
HookMaker compression(const CompressOptions& options);

}  // namespace boxwright
