#pragma once

#include <optional>
#include <string_view>

namespace boxwright {

// The seconds in such as "90s", "10 min" or "1h30m". Empty without a unit, or unless above 0.
std::optional<double> parse_duration(std::string_view text);

}  // namespace boxwright
