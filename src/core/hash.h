#pragma once

#include <cstdint>
#include <string_view>

namespace boxwright {

// XXH3: the same on every machine and in every release, since validation splits rest on it.
uint64_t hash_bytes(std::string_view bytes);

}  // namespace boxwright
