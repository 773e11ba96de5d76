#include "core/error.h"
#include "core/log.h"
#include "data/scenes.h"
#include "front/commands.h"

namespace boxwright::cli {

ExitStatus generate(const GenerateArguments& arguments) {
  if (fs::exists(arguments.out) && !fs::is_empty(arguments.out)) {
    throw InputError("{} is not empty. Give --out a new folder.", arguments.out);
  }
  generate_scenes(arguments.out, arguments.images, arguments.seed, arguments.outlines);
  note("Wrote a data set of circles, squares and triangles to {}", arguments.out);
  return kSuccess;
}

}  // namespace boxwright::cli
