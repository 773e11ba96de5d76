#include "core/format.h"

std::string boxwright::format_packed(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

#ifndef __cpp_lib_format_path
std::format_context::iterator std::formatter<std::filesystem::path>::format(
    const std::filesystem::path& path, std::format_context& context) const {
  return std::formatter<std::string>::format(path.string(), context);
}
#endif
