#pragma once

#include "config/schema.h"

namespace boxwright {

// An item of a list option, such as "crop min_area=0.5": a `name`, and then options of its own.
Settings clause_settings(std::string_view text, std::string_view option);

template <class Clause>
Clause parse_clause(std::string_view text, std::string_view option) {
  Clause clause;
  apply_settings(clause_settings(text, option), clause);
  return clause;
}

template <class Clause>
std::vector<Clause> parse_clauses(const std::vector<std::string>& texts, std::string_view option) {
  std::vector<Clause> all;
  all.reserve(texts.size());
  for (const std::string& text : texts) all.push_back(parse_clause<Clause>(text, option));
  return all;
}

}  // namespace boxwright
