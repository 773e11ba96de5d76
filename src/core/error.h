#pragma once

#include <format>
#include <stdexcept>
#include <utility>

namespace boxwright {

// A mistake in what the user gave us. Its message names the file, the place and the remedy.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(std::format_string<Args...> format, Args&&... args)
      : std::runtime_error(std::format(format, std::forward<Args>(args)...)) {}
};

// A failure of the machine or the network, with a message that is fit to show.
class Failure : public std::runtime_error {
 public:
  template <class... Args>
  explicit Failure(std::format_string<Args...> format, Args&&... args)
      : std::runtime_error(std::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace boxwright
