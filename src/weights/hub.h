#pragma once

#include <string>

#include "core/files.h"

namespace boxwright {

inline bool is_on_hub(std::string_view source) { return source.starts_with("hf:"); }

// The model.safetensors of "hf:OWNER/NAME[@REVISION]", in the cache that the Hugging Face hub's own
// tools use. A file that is already there is used without asking the network.
fs::path fetch_from_hub(std::string_view source);

}  // namespace boxwright
