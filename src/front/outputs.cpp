#include "front/outputs.h"

#include "core/error.h"

namespace boxwright::cli {

void refuse_inside(const fs::path& out, const fs::path& input_folder) {
  if (is_within(out, input_folder)) {
    throw InputError("{} lies inside {}, which is an input. Choose a place outside it.", out,
                     input_folder);
  }
}

void refuse_existing(const fs::path& file, bool overwrite) {
  if (!overwrite && fs::exists(file)) {
    throw InputError("{} already exists. Choose another name, or add --overwrite to replace it.",
                     file);
  }
}

}  // namespace boxwright::cli
