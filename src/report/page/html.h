#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "core/format.h"

namespace boxwright::page {

// Markup. Text gets into it only through `html`, which escapes it.
struct Html {
  std::string markup;

  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
};

std::string as_markup(std::string_view text);
inline std::string as_markup(const Html& part) { return part.markup; }

template <class Number>
  requires std::is_arithmetic_v<Number>
Number as_markup(Number number) {
  return number;
}

template <class... Args>
Html html(std::format_string<const decltype(as_markup(std::declval<Args>()))&...> pattern,
          const Args&... args) {
  return {formatted(pattern, as_markup(args)...)};
}

}  // namespace boxwright::page
