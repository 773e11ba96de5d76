#include "core/duration.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace boxwright {
namespace {

struct Unit {
  std::string_view names;
  double seconds;
};

constexpr std::array kUnits{Unit{"s sec secs second seconds", 1},
                            Unit{"m min mins minute minutes", 60},
                            Unit{"h hr hrs hour hours", 3600}, Unit{"d day days", 86400}};

}  // namespace

std::optional<double> parse_duration(std::string_view text) {
  const std::string plain = lowercase(trim(text));
  const auto numbers = split(plain, "abcdefghijklmnopqrstuvwxyz ");
  const auto names = split(plain, "0123456789. ");
  if (names.size() != numbers.size() || numbers.empty() || !plain.starts_with(numbers[0]))
    return std::nullopt;
  double seconds = 0;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const std::optional<double> number = parse_number(numbers[i]);
    const auto* unit = std::ranges::find_if(kUnits, [&](const Unit& one) {
      return std::ranges::count(split(one.names, " "), names[i]) > 0;
    });
    if (!number || unit == kUnits.end()) return std::nullopt;
    seconds += *number * unit->seconds;
  }
  return seconds > 0 ? std::optional(seconds) : std::nullopt;
}

}  // namespace boxwright
