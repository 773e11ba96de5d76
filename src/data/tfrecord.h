#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>

namespace boxwright {

// A record of a TFRecord file: the payload's length, then the payload, each with a checksum.
std::string frame_record(std::string_view payload);

// TensorFlow's masked CRC-32C.
uint32_t masked_checksum(std::string_view bytes);

bool starts_with_record(std::string_view bytes);

// A file's records in turn.
class RecordFile {
 public:
  explicit RecordFile(const std::string& file);

  // False after the last. Throws at a damaged one.
  bool next();
  const std::string& payload() const { return payload_; }
  // Where the payload starts in the file.
  uint64_t offset() const { return offset_; }

 private:
  bool read(std::string& bytes, uint64_t length);

  std::string file_;
  std::ifstream stream_;
  uint64_t size_;
  uint64_t position_ = 0;
  uint64_t offset_ = 0;
  uint64_t count_ = 0;
  std::string payload_;
};

}  // namespace boxwright
