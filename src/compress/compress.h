#pragma once

#include "engine/hook.h"
#include "engine/options.h"

namespace boxwright {

// The hooks that the options ask for, which may be none.
HookMaker compression(const CompressOptions& options);

}  // namespace boxwright
