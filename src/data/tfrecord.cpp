#include "data/tfrecord.h"

#include <absl/crc/crc32c.h>

#include <array>
#include <bit>
#include <cstring>

#include "core/error.h"
#include "core/files.h"

namespace boxwright {
namespace {

template <class Number>
std::string bytes_of(Number number) {
  static_assert(std::endian::native == std::endian::little);
  const auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
  return {bytes.begin(), bytes.end()};
}

constexpr size_t kChecksumBytes = 4;
constexpr size_t kHeaderBytes = sizeof(uint64_t) + kChecksumBytes;

std::string checksum_of(std::string_view bytes) { return bytes_of(masked_checksum(bytes)); }

}  // namespace

uint32_t masked_checksum(std::string_view bytes) {
  constexpr uint32_t kMask = 0xA282EAD8;
  return std::rotr(static_cast<uint32_t>(absl::ComputeCrc32c(bytes)), 15) + kMask;
}

std::string frame_record(std::string_view payload) {
  const std::string length = bytes_of(uint64_t{payload.size()});
  return length + checksum_of(length) + std::string(payload) + checksum_of(payload);
}

bool starts_with_record(std::string_view bytes) {
  return bytes.size() >= kHeaderBytes &&
         bytes.substr(sizeof(uint64_t)).starts_with(checksum_of(bytes.substr(0, sizeof(uint64_t))));
}

RecordFile::RecordFile(const std::string& file)
    : file_(file), stream_(file, std::ios::binary), size_(fs::file_size(file)) {}

bool RecordFile::read(std::string& bytes, uint64_t length) {
  if (length > size_ - position_) return false;
  position_ += length;
  bytes.resize(length);
  return static_cast<bool>(stream_.read(bytes.data(), std::ssize(bytes)));
}

bool RecordFile::next() {
  constexpr uint64_t kMostBytes = uint64_t{1} << 30U;
  if (position_ == size_) return false;
  ++count_;
  std::string frame;
  if (read(frame, kHeaderBytes) && starts_with_record(frame)) {
    uint64_t length = 0;
    std::memcpy(&length, frame.data(), sizeof length);
    if (length > kMostBytes)
      throw InputError("{}: record {} is over the limit of 1 GB. Write smaller ones.", file_,
                       count_);
    offset_ = position_;
    if (read(payload_, length) && read(frame, kChecksumBytes) && frame == checksum_of(payload_))
      return true;
  }
  throw InputError("{}: record {} is damaged or cut short. Copy the file again.", file_, count_);
}

}  // namespace boxwright
