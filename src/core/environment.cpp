#include "core/environment.h"

#include <cstdlib>

#include "core/text.h"

namespace boxwright {

std::string variable(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value != nullptr && *value != '\0' ? value : otherwise;
}

fs::path folder_variable(const char* name, const fs::path& otherwise) {
  const std::string value = variable(name, otherwise);
  return value.starts_with("~/") ? variable("HOME") + value.substr(1) : value;
}

int ranks_launched() {
  // An sbatch script sees SLURM_NTASKS even without srun, so only a step's own count will do.
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const auto count = parse_integer(variable(name))) return static_cast<int>(*count);
  }
  return 1;
}

}  // namespace boxwright
