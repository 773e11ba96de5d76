#pragma once

#include "report/illustrations.h"
#include "report/page/html.h"

namespace boxwright::page {

// Losses, figures and the learning rate by step, from the run's metrics file.
Html curves(const RunView& run, const Summary& summary);

// Each class's figures, the precision-recall curves, the threshold and the confusion matrix.
Html findings(const RunView& run, const EvaluationEvent& best);

Html gallery(std::span<const Illustration> pictures);
Html mistake_legend();

}  // namespace boxwright::page
