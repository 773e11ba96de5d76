#pragma once

// The boxes that enclose other shapes. Angles are in degrees.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/box.h"

namespace boxwright {

// Of x, y, x, y, ... Empty if there is no point.
Box bounds_of_points(std::span<const double> points);

// These turn about the centre of the given box.
Box bounds_of_turned_box(const Box& box, double angle);
Box bounds_of_ellipse(const Box& box, double angle);

// COCO's masks: lengths of runs that go down the columns, off and on by turns.
Box bounds_of_runs(std::span<const int64_t> runs, int64_t height);
std::optional<std::vector<int64_t>> decompress_runs(std::string_view text);

}  // namespace boxwright
