#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/files.h"

namespace boxwright::cli {

// What `predict`'s INPUT arguments come to.
struct Inputs {
  explicit Inputs(std::span<const std::string> arguments);

  void refuse_inside_folders(const fs::path& output) const;
  // Also refuses a folder that holds an input.
  void refuse_as_output(const std::vector<fs::path>& output_folders) const;

  std::vector<std::string> files;
  std::vector<std::string> names;  // Within the folder that was given, or longer if some are alike.

 private:
  void add(const std::string& path);

  std::vector<std::string> folders_;
};

}  // namespace boxwright::cli
