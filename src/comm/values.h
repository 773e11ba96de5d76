#pragma once

// Collectives of anything that converts to JSON.

#include "comm/ranks.h"
#include "core/json.h"

namespace boxwright::comm {

// CBOR keeps every bit of a number, NaN included.
template <class Value>
std::string packed(const Value& value) {
  std::string bytes;
  Json::to_cbor(Json(value), bytes);
  return bytes;
}

template <class Value>
Value first_ranks(Value own) {
  if (is_alone()) return own;
  return Json::from_cbor(from_first(packed(own))).template get<Value>();
}

// All ranks' items, one rank's after another's.
template <class Item>
std::vector<Item> joined(std::vector<Item> own) {
  if (is_alone()) return own;
  std::vector<Item> all;
  for (const std::string& bytes : gather(packed(own))) {
    for (const Json& item : Json::from_cbor(bytes)) all.push_back(item.template get<Item>());
  }
  return all;
}

}  // namespace boxwright::comm
