#pragma once

// Amazon SageMaker's contract for a training container. docs/scale.md has the details.

#include "cli/commands.h"

namespace boxwright::cli {

bool is_sagemaker_job();

// Makes an ordinary `train` command of the job's files, and leaves its results for the service.
ExitStatus run_sagemaker_job();

// In such a job, or one of its ranks, the first message becomes the reason why it failed.
void tell_sagemaker(std::string_view failure);

}  // namespace boxwright::cli
