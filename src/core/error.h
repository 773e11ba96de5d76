#pragma once

#include <stdexcept>

#include "core/format.h"

namespace boxwright {

// A mistake in what the user gave us. Its message names the file, the place and the remedy.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(std::format_string<const Args&...> pattern, const Args&... arguments)
      : std::runtime_error(formatted(pattern, arguments...)) {}
};

// A failure of the machine or the network, with a message that is fit to show.
class Failure : public std::runtime_error {
 public:
  template <class... Args>
  explicit Failure(std::format_string<const Args&...> pattern, const Args&... arguments)
      : std::runtime_error(formatted(pattern, arguments...)) {}
};

}  // namespace boxwright
