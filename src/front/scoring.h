#pragma once

// What scoring a file of results shares with scoring a model.

#include "data/dataset.h"
#include "front/commands.h"
#include "metrics/evaluation.h"

namespace boxwright::cli {

// Throws unless the data set at that path is labelled for the task.
void require_task(Task of_data, const std::string& path, Task task);

// Scripts find masks' figures under the same key, whatever the flags.
Evaluation masks_alone(const Scores& scores, const EvalArguments& arguments);

void print(const Evaluation& evaluation, bool as_json);

}  // namespace boxwright::cli
