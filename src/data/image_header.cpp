#include "data/image_header.h"

#include <limits>

namespace boxwright {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExif = "Exif\0\0"sv;

// Bytes past the end read as zeros.
uint32_t number_at(std::string_view bytes, size_t offset, size_t width, bool big_endian = true) {
  uint32_t value = 0;
  for (size_t i = 0; i < width; ++i) {
    const size_t at = offset + (big_endian ? i : width - 1 - i);
    value = (value << 8U) | (at < bytes.size() ? static_cast<uint8_t>(bytes[at]) : 0U);
  }
  return value;
}

int exif_orientation(std::string_view tiff) {
  constexpr uint32_t kOrientationTag = 0x0112;
  constexpr size_t kEntryBytes = 12;
  const bool big_endian = tiff.starts_with("MM");
  const size_t directory = number_at(tiff, 4, 4, big_endian);
  for (size_t i = 0; i < number_at(tiff, directory, 2, big_endian); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (number_at(tiff, entry, 2, big_endian) != kOrientationTag) continue;
    const auto value = static_cast<int>(number_at(tiff, entry + 8, 2, big_endian));
    return value >= 1 && value <= 8 ? value : 1;
  }
  return 1;
}

std::optional<ImageHeader> parse_jpeg(std::string_view bytes) {
  std::optional<int> orientation;
  for (size_t at = 2; at + 9 <= bytes.size() && number_at(bytes, at, 1) == 0xFF;) {
    const uint32_t marker = number_at(bytes, at + 1, 1);
    const bool starts_frame = (marker & 0xF0U) == 0xC0 && marker != 0xC4 && marker != 0xCC;
    if (starts_frame) {
      return ImageHeader{{static_cast<int>(number_at(bytes, at + 7, 2)),
                          static_cast<int>(number_at(bytes, at + 5, 2))},
                         orientation.value_or(1)};
    }
    const size_t length = number_at(bytes, at + 2, 2);
    const std::string_view segment = bytes.substr(at + 4, length);
    if (marker == 0xE1 && !orientation && segment.starts_with(kExif)) {
      orientation = exif_orientation(segment.substr(kExif.size()));
    }
    at += marker == 0xFF ? 1 : 2 + length;  // 0xFF is padding.
  }
  return std::nullopt;
}

ImageHeader parse_png(std::string_view bytes) {
  const auto side = [&](size_t offset) {
    return static_cast<int>(
        std::min<uint32_t>(number_at(bytes, offset, 4), std::numeric_limits<int>::max()));
  };
  ImageHeader header{{side(16), side(20)}};
  for (size_t at = 8; at + 8 < bytes.size(); at += size_t{12} + number_at(bytes, at, 4)) {
    if (bytes.substr(at + 4, 4) == "eXIf")
      header.orientation = exif_orientation(bytes.substr(at + 8));
  }
  return header;
}

// Only the extended form can have an orientation, which comes after the pixels.
std::optional<ImageHeader> parse_webp(std::string_view bytes) {
  const auto number = [&](size_t offset, size_t width) {
    return number_at(bytes, offset, width, /*big_endian=*/false);
  };
  if (bytes.size() < size_t{8} + number(4, 4)) return std::nullopt;
  ImageHeader header{{static_cast<int>(number(24, 3) + 1), static_cast<int>(number(27, 3) + 1)}};
  for (size_t at = 12; at + 8 < bytes.size(); at += 8 + (size_t{number(at + 4, 4)} + 1) / 2 * 2) {
    if (bytes.substr(at, 4) != "EXIF") continue;
    const std::string_view exif = bytes.substr(at + 8);
    header.orientation = exif_orientation(exif.substr(exif.starts_with(kExif) ? kExif.size() : 0));
  }
  return header;
}

}  // namespace

std::optional<ImageHeader> parse_image_header(std::string_view bytes) {
  std::optional<ImageHeader> header;
  if (bytes.starts_with("\xFF\xD8")) header = parse_jpeg(bytes);
  if (bytes.starts_with("\x89PNG")) header = parse_png(bytes);
  if (bytes.starts_with("RIFF") && bytes.find("WEBPVP8X") == 8) header = parse_webp(bytes);
  return header && !box_of(header->stored).empty() ? header : std::nullopt;
}

}  // namespace boxwright
