#pragma once

#include "config/schema.h"
#include "data/canvas.h"
#include "data/dataset.h"

namespace boxwright {

struct InputOptions {
  Task task = Task::detection;
  std::optional<int> size;
  int short_side = 0;
  std::optional<double> aspect;
  int multiple = kSizeStep;
  Canvas::Fit fit = Canvas::Fit::letterbox;
  std::vector<double> padding = std::vector<double>(3, Canvas::kGrey);

  void describe(Schema& schema);
  void check(const Settings& settings) const;
};

// Settles what is `auto`, to suit the images.
Canvas make_canvas(InputOptions& input, Task task, const Images& images);

}  // namespace boxwright
