#pragma once

#include "models/queries/decoder.h"

namespace boxwright {

// A batch's targets, with boxes as shares of the input.
struct SetTargets {
  ops::LabelledBoxes objects;
  ops::LabelledBoxes ignored;
};

// Which query is to find which object.
struct Pairs {
  at::Tensor queries;  // [B, M]
  at::Tensor objects;  // [B, M]: rows of the truth, or -1 where there is no pair.
  at::Tensor counts;   // [B, Q]: whether a query is scored at all.
};

// D-FINE's losses, for one answer at a time.
struct SetLoss {
  double class_weight = 1;
  double l1_weight = 5;
  double giou_weight = 2;
  double spread_weight = 0.15;
  double teaching_weight = 1.5;

  void describe(Schema& schema);

  // One query for each object, at the least total cost.
  static Pairs pair_up(const Answer& answer, const ops::LabelledBoxes& objects);

  // An answer with spreads needs the frames that they refine. It also learns from the teacher's
  // spreads, if there is a teacher.
  NamedTensors operator()(const Answer& answer, const Pairs& pairs, const SetTargets& targets,
                          const at::Tensor& first_frames, const Answer* teacher) const;
};

}  // namespace boxwright
