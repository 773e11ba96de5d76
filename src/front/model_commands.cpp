#include "front/model_commands.h"

#include <dlfcn.h>

#include "core/error.h"

namespace boxwright::cli {
namespace {

const ModelCommands* loaded = nullptr;

}  // namespace

const ModelCommands& model_commands() {
  if (loaded != nullptr) return *loaded;
  if (void* library = ::dlopen(BOXWRIGHT_LIBRARY, RTLD_LAZY | RTLD_GLOBAL))
    loaded = static_cast<const ModelCommands*>(::dlsym(library, "boxwright_model_commands"));
  if (loaded != nullptr) return *loaded;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started.
  throw Failure("A part of Boxwright cannot be loaded. Install it again. {}", ::dlerror());
}

const ModelCommands* loaded_model_commands() { return loaded; }

}  // namespace boxwright::cli
