#pragma once

#include <span>
#include <string>
#include <vector>

namespace boxwright::cli {

// What may follow some words on the command line.
struct Continuation {
  std::string command;  // Such as "data check", or empty for the program itself.
  std::vector<std::string> subcommands;
  std::vector<std::string> flags;
};

// For bash and zsh. It holds every name, so that no key press waits for the program to start.
std::string completion_script(std::span<const Continuation> continuations,
                              std::span<const std::string> models);

}  // namespace boxwright::cli
