#pragma once

#include "config/schema.h"
#include "ops/nms.h"

namespace boxwright {

struct SuppressionOptions {
  enum class Kind : uint8_t { hard, soft };

  double max_iou = 0.6;
  double min_score = 0.001;
  Kind kind = Kind::hard;
  double softness = 0.5;
  int per_class = 0;

  void describe(Schema& schema) {
    const Field& name =
        schema.choice("nms", kind, {"hard", "soft"},
                      "Whether a box that overlaps a better one is dropped, or loses score");
    schema.field("nms_iou", max_iou, "Overlap above which the weaker of two boxes is dropped")
        .between(0, 1)
        .only_with(name, {"hard"});
    schema.field("nms_per_class", per_class, "If not 0, the most detections of one class")
        .at_least(0)
        .only_with(name, {"hard"});
    schema.field("nms_softness", softness, "Each overlap multiplies a score by exp(-IoU^2 / this)")
        .between(0.001, 100)
        .only_with(name, {"soft"});
    describe_min_score(schema);
  }

  void describe_min_score(Schema& schema) {
    schema.field("min_score", min_score, "Score below which a box is never reported").between(0, 1);
  }

  ops::Suppression rule(int64_t limit) const {
    return kind == Kind::hard ? ops::Suppression{max_iou, min_score, limit, 0, per_class}
                              : ops::Suppression{1, min_score, limit, softness};
  }
};

}  // namespace boxwright
