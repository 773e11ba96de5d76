#include "core/environment.h"

#include <cstdlib>

namespace boxwright {

std::string variable(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value != nullptr && *value != '\0' ? value : otherwise;
}

fs::path folder_variable(const char* name, const fs::path& otherwise) {
  const std::string value = variable(name, otherwise);
  return value.starts_with("~/") ? variable("HOME") + value.substr(1) : value;
}

}  // namespace boxwright
