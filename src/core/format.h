#pragma once

#include <filesystem>
#include <format>
#include <string>

namespace boxwright {

std::string format_packed(std::string_view pattern, std::format_args arguments);

// std::format, whose machinery would otherwise take seconds to compile in each file that calls it.
template <class... Args>
std::string formatted(std::format_string<const Args&...> pattern, const Args&... arguments) {
  return format_packed(pattern.get(), std::make_format_args(arguments...));
}

}  // namespace boxwright

#ifndef __cpp_lib_format_path
template <>  // NOLINTNEXTLINE(bugprone-std-namespace-modification): standard only from C++26.
struct std::formatter<std::filesystem::path> : std::formatter<std::string> {
  std::format_context::iterator format(const std::filesystem::path& path,
                                       std::format_context& context) const;
};
#endif
