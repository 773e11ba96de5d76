#include "core/companions.h"

#include <dlfcn.h>

namespace boxwright {

std::optional<fs::path> find_companion(const char* name) {
  Dl_info library{};
  ::dladdr(reinterpret_cast<const void*>(&find_companion), &library);
  const fs::path file = fs::canonical(library.dli_fname).replace_filename("boxwright") / name;
  return fs::exists(file) ? std::optional(file) : std::nullopt;
}

}  // namespace boxwright
