#pragma once

// How predictions travel between ranks, and how a checkpoint stores a mask.

#include "core/json.h"
#include "data/dataset.h"

namespace boxwright {

template <class Value>
void to_json(Value& value, const Mask& mask) {
  value = {mask.size.width, mask.size.height, compress_lengths(mask.lengths())};
}

template <class Value>
void from_json(const Value& value, Mask& mask) {
  const auto lengths = decompress_lengths(value.at(2).template get<std::string>());
  mask = Mask::from_lengths({value.at(0), value.at(1)}, lengths.value_or(std::vector<int64_t>()))
             .value_or(Mask());
}

// Lists, since there can be millions and names would be most of their bytes.
inline void to_json(Json& value, const Detection& one) {
  value = {one.box.x, one.box.y, one.box.width, one.box.height, one.score, one.label};
  if (one.has_mask()) value.push_back(one.mask);
}

inline void from_json(const Json& value, Detection& one) {
  one = {{value.at(0), value.at(1), value.at(2), value.at(3)}, value.at(4), value.at(5)};
  if (value.back().is_array()) value.back().get_to(one.mask);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Prediction, detections, probabilities)

}  // namespace boxwright
