#pragma once

#include <string>
#include <vector>

namespace boxwright {

// Each name without its extension, and distinct even where letter case does not count. None takes
// a name that another has by right.
std::vector<std::string> distinct_stems(std::vector<std::string> names);

// A name that every format can hold, and that leaves a file system room for a suffix.
std::string flattened(std::string name);

struct ImageCopy {
  std::string bytes;
  std::string extension;
};

// The image's own bytes if every tool reads them alike. Tools differ on orientation and on rarer
// formats, so any other is encoded anew, upright.
ImageCopy portable_copy(const std::string& file);

}  // namespace boxwright
