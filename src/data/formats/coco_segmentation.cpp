#include "data/formats/coco_segmentation.h"

#include <simdjson.h>

#include <algorithm>
#include "core/text.h"
#include "data/formats/collector.h"

namespace boxwright {
namespace {

double number_of(simdjson::dom::element item) {
  const auto quoted =
      item.is_string() ? parse_number(trim(item.get_string().value())) : std::nullopt;
  return quoted ? *quoted : item.get_double().value();
}

template <class Number>
std::vector<Number> numbers_in(simdjson::dom::array list) {
  std::vector<Number> numbers;
  numbers.reserve(list.size());
  for (const simdjson::dom::element item : list)
    numbers.push_back(static_cast<Number>(std::clamp(number_of(item), -0x1p53, 0x1p53)));
  return numbers;
}

std::optional<Outline> outline_of_runs(simdjson::dom::object runs) {
  const simdjson::dom::element counts = runs["counts"];
  const auto lengths = counts.is_string() ? decompress_lengths(counts.get_string())
                                          : numbers_in<int64_t>(counts.get_array());
  const std::vector<double> sides = numbers_in<double>(runs["size"].get_array());
  if (!lengths || sides.size() != 2) return std::nullopt;
  std::optional<Mask> mask = Mask::from_lengths(stated_size(sides[1], sides[0]), *lengths);
  if (!mask) return std::nullopt;
  Outline outline;
  outline.patches.push_back({std::move(*mask)});
  return outline;
}

std::optional<Outline> outline_of_polygons(simdjson::dom::array list) {
  Outline outline;
  if (!list.at(0).is_array()) {
    outline.polygons.push_back(numbers_in<double>(list));
  } else {
    for (const simdjson::dom::array part : list) {
      if (part.size() > 0) outline.polygons.push_back(numbers_in<double>(part));
    }
  }
  for (const Polygon& polygon : outline.polygons) {
    if (polygon.size() % 2 != 0) return std::nullopt;
  }
  return outline;
}

}  // namespace

std::optional<Outline> parse_segmentation(std::string_view json) {
  thread_local simdjson::dom::parser parser;
  try {
    const simdjson::dom::element root = parser.parse(json.data(), json.size());
    return root.is_object() ? outline_of_runs(root.get_object())
                            : outline_of_polygons(root.get_array());
  } catch (const simdjson::simdjson_error&) {
    return std::nullopt;
  }
}

}  // namespace boxwright
