#pragma once

#include "front/commands.h"

namespace boxwright::cli {

ExitStatus train(const TrainArguments& arguments);
ExitStatus eval(const EvalArguments& given);
ExitStatus predict(const PredictArguments& arguments);
ExitStatus export_model(const ExportArguments& arguments);
ExitStatus bench(const BenchArguments& arguments);
ExitStatus print_config(const ConfigArguments& arguments);
ExitStatus list_models();
// Those that it lists.
std::vector<std::string> model_names();

}  // namespace boxwright::cli
