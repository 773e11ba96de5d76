#include <iostream>

#include "cli/commands.h"
#include "engine/benchmark.h"
#include "report/json.h"
#include "report/tables.h"

namespace boxwright::cli {

ExitStatus bench(const BenchArguments& arguments) {
  RunOptions options(arguments.options.settings(), Task::detection);
  const Runtime runtime = start_runtime(options.runtime);
  const int classes =
      arguments.classes.value_or(options.model.task() == Task::detection ? 80 : 1000);
  const BenchmarkResult result = run_benchmark(options, classes, runtime);
  if (arguments.json) {
    std::cout << to_line({{"images_per_second", result.images_per_second},
                          {"peak_rss_mb", result.peak_rss_mb},
                          {"precision", runtime.precision_name()},
                          {"threads", runtime.threads}});
  } else {
    std::cout << std::format("{:.1f} images/s, {:.0f} MB at the peak\n", result.images_per_second,
                             result.peak_rss_mb);
  }
  if (arguments.profile) std::cout << '\n' << format_profile(result.laps, result.steps);
  return kSuccess;
}

}  // namespace boxwright::cli
