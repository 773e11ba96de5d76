#include "front/model_commands.h"

#include "cli/commands.h"
#include "cli/launch.h"
#include "cli/sagemaker.h"
#include "comm/ranks.h"
#include "core/log.h"

namespace boxwright::cli {
namespace {

void fail(std::string_view message, ExitStatus status) {
  comm::fail(message, status, [](std::string_view shown) {
    log_line(shown);
    tell_sagemaker(shown);
  });
}

}  // namespace

const ModelCommands boxwright_model_commands{
    .train = train,
    .eval = eval,
    .predict = predict,
    .export_model = export_model,
    .bench = bench,
    .print_config = print_config,
    .list_models = list_models,
    .model_names = model_names,
    .require_gpus = require_gpus,
    .launch_ranks = launch_ranks,
    .is_sagemaker_job = is_sagemaker_job,
    .run_sagemaker_job = run_sagemaker_job,
    .leave = comm::leave,
    .fail = fail,
};

}  // namespace boxwright::cli
