#pragma once

#include <string>

namespace boxwright::cli {

// The end of a command's --help, by the last word of its name.
std::string examples_of(const std::string& command);

}  // namespace boxwright::cli
