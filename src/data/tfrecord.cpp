#include "data/tfrecord.h"

#include <absl/crc/crc32c.h>

#include <array>
#include <bit>

namespace boxwright {
namespace {

template <class Number>
std::string bytes_of(Number number) {
  static_assert(std::endian::native == std::endian::little);
  const auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
  return {bytes.begin(), bytes.end()};
}

std::string with_checksum(std::string_view bytes) {
  constexpr uint32_t kMask = 0xA282EAD8;
  const auto crc = static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
  return std::string(bytes) + bytes_of(std::rotr(crc, 15) + kMask);
}

}  // namespace

std::string frame_record(std::string_view payload) {
  return with_checksum(bytes_of(uint64_t{payload.size()})) + with_checksum(payload);
}

}  // namespace boxwright
