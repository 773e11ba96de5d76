#pragma once

#include "core/box.h"
#include "core/json.h"
#include "core/mask.h"

namespace boxwright {

// What COCO's annotations and its results have in common.
Json coco_record(const Json& image_id, int64_t category_id, const Box& box);
Json coco_runs(const Mask& mask);

}  // namespace boxwright
