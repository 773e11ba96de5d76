#include <iostream>

#include "cli/commands.h"
#include "cli/config_files.h"
#include "compress/compress.h"
#include "core/log.h"
#include "data/splits.h"
#include "engine/benchmark.h"
#include "printing/json.h"
#include "printing/tables.h"

namespace boxwright::cli {

ExitStatus bench(const BenchArguments& arguments) {
  comm::join();
  const Settings settings = all_settings(arguments.options);
  DataOptions data;
  apply_group(settings, "data", data);
  const auto source = data.path.empty() ? std::nullopt : std::optional(Source(data));
  RunOptions options(settings, source ? source->task() : Task::detection);
  if (!options.train.steps && (options.train.epochs || !options.train.time.empty()))
    note("A benchmark's length is set by --steps alone.");
  if (compresses(options.compress))
    note("A benchmark leaves compress.* out. `train --profile` times it.");
  const Runtime runtime = start_runtime(options.runtime);
  const int classes =
      arguments.classes.value_or(options.model.task() == Task::detection ? 80 : 1000);
  const BenchmarkResult result =
      source ? time_loader(options, read_training_data(*source, data).train, runtime)
             : run_benchmark(options, classes, runtime);
  if (!comm::is_first()) return kSuccess;
  if (arguments.json) {
    std::cout << to_line({{"images_per_second", result.images_per_second},
                          {"peak_rss_mb", result.peak_rss_mb},
                          {"precision", runtime.precision_name},
                          {"threads", runtime.threads}});
  } else {
    std::cout << formatted("{:.1f} images/s, {:.0f} MB at the peak\n", result.images_per_second,
                           result.peak_rss_mb);
  }
  if (arguments.profile) std::cout << '\n' << format_profile(result.laps, result.steps);
  return kSuccess;
}

}  // namespace boxwright::cli
