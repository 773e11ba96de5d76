#pragma once

#include <string>
#include <string_view>

namespace boxwright {

// A record of a TFRecord file: the payload's length, then the payload, each with a checksum.
std::string frame_record(std::string_view payload);

}  // namespace boxwright
