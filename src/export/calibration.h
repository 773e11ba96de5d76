#pragma once

#include <span>

#include "data/canvas.h"
#include "export/quantize.h"

namespace boxwright::exporting {

// Runs the graph on the images, drawn on a canvas of this size. A range is the mean of those in
// batches of a few images, as training sees them, so that one odd image cannot stretch it.
Ranges measure_ranges(Graph graph, const Values& values, std::span<const std::string> images,
                      const Canvas& canvas, Size size, int threads);

}  // namespace boxwright::exporting
