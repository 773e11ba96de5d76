#pragma once

#include <span>

#include "front/commands.h"

namespace boxwright::cli {

// All that needs LibTorch, which takes longer to load than most other commands take to run. So it
// lies in a library of its own, which is opened when it is first needed.
struct ModelCommands {
  ExitStatus (*train)(const TrainArguments&);
  ExitStatus (*eval)(const EvalArguments&);
  ExitStatus (*predict)(const PredictArguments&);
  ExitStatus (*export_model)(const ExportArguments&);
  ExitStatus (*bench)(const BenchArguments&);
  ExitStatus (*print_config)(const ConfigArguments&);
  ExitStatus (*list_models)();
  std::vector<std::string> (*model_names)();

  void (*require_gpus)(int count);
  ExitStatus (*launch_ranks)(int ranks, std::span<const std::string> arguments);
  bool (*is_sagemaker_job)();
  ExitStatus (*run_sagemaker_job)();

  // One of these two ends the process's part among its ranks.
  void (*leave)();
  void (*fail)(std::string_view message, ExitStatus status);
};

const ModelCommands& model_commands();
// Null until that has been called.
const ModelCommands* loaded_model_commands();

extern "C" const ModelCommands boxwright_model_commands;

}  // namespace boxwright::cli
