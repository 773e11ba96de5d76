#include "data/image_file.h"

#include <opencv2/core/utility.hpp>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "core/error.h"
#include "core/files.h"
#include "core/parallel.h"
#include "data/image_bytes.h"
#include "data/image_header.h"
#include "data/placement.h"

namespace boxwright {
namespace {

void check_pixel_limit(const std::string& file, Size size) {
  if (box_of(size).area() > kMostPixels) {
    throw InputError(
        "{} is {} x {}, over the limit of {} megapixels. Shrink it or cut it in tiles.", file,
        size.width, size.height, kMostPixels / 1e6);
  }
}

cv::Mat decode_bytes(const std::string& file, std::string& bytes, int flags) {
  cv::Mat image;
  try {
    image = cv::imdecode(cv::Mat(1, static_cast<int>(bytes.size()), CV_8U, bytes.data()), flags);
  } catch (const cv::Exception&) {
    image.release();
  }
  if (image.empty()) {
    throw InputError("{} is damaged, or is not an image. Replace it or remove it.", file);
  }
  check_pixel_limit(file, size_of(image));
  return image;
}

// OpenCV's flags for a half, a quarter and an eighth are 16, 32 and 64.
int reduction_flag(Size full, Size enough) {
  for (const int factor : {8, 4, 2}) {
    if (full.width / factor >= enough.width && full.height / factor >= enough.height) {
      return cv::IMREAD_REDUCED_GRAYSCALE_2 * factor / 2;
    }
  }
  return 0;
}

}  // namespace

Box ImageHeader::turned_upright(const Box& box) const {
  Box turned = orientation >= 5 ? Box{box.y, box.x, box.height, box.width} : box;
  const bool mirrors_x =
      orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
  const bool mirrors_y =
      orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;
  if (mirrors_x) turned.x = upright().width - turned.right();
  if (mirrors_y) turned.y = upright().height - turned.bottom();
  return turned;
}

Outline ImageHeader::turned_upright(Outline outline) const {
  for (Polygon& polygon : outline.polygons) {
    for (size_t i = 0; i < polygon.size(); i += 2) {
      const Box point = turned_upright(Box{polygon[i], polygon[i + 1], 0, 0});
      polygon[i] = point.x;
      polygon[i + 1] = point.y;
    }
  }
  if (outline.patches.empty()) return outline;
  const Box corner = turned_upright(Box());
  const Placement turn{box_of(upright()), corner.x > 0, corner.y > 0, orientation >= 5};
  outline.patches = {{turn.placed(Outline{{}, outline.patches}, stored, upright())}};
  return outline;
}

cv::Mat ImageHeader::turned_upright(cv::Mat pixels) const {
  if (orientation >= 5) pixels = cv::Mat(pixels.t());
  const Box corner = turned_upright(Box());
  if (corner.x > 0) cv::flip(pixels, pixels, 1);
  if (corner.y > 0) cv::flip(pixels, pixels, 0);
  return pixels;
}

ImageHeader probe_image(const std::string& file) {
  for (const size_t length : {size_t{4} << 10U, size_t{1} << 20U, size_t{1} << 30U}) {
    if (const auto header = parse_image_header(read_image_bytes(file, length))) {
      check_pixel_limit(file, header->stored);
      return *header;
    }
  }
  return {size_of(decode_image(file))};
}

cv::Mat decode_image(const std::string& file) {
  constexpr int kWhole = std::numeric_limits<int>::max();
  return decode_image(file, {kWhole, kWhole});
}

cv::Mat decode_image(const std::string& file, Size enough) {
  std::string bytes = read_image_bytes(file);
  int flags = cv::IMREAD_COLOR_RGB;
  const std::optional<ImageHeader> header = parse_image_header(bytes);
  if (!header) return decode_bytes(file, bytes, flags);
  check_pixel_limit(file, header->stored);
  if (bytes.starts_with("\xFF\xD8")) flags += reduction_flag(header->upright(), enough);
  // OpenCV misses some orientations, and pixels must turn exactly when their labels do.
  return header->turned_upright(decode_bytes(file, bytes, flags + cv::IMREAD_IGNORE_ORIENTATION));
}

std::string encode_image(const std::string& extension, const cv::Mat& rgb, int jpeg_quality) {
  cv::Mat bgr;
  cv::cvtColor(rgb, bgr, cv::COLOR_RGB2BGR);
  std::vector<uint8_t> bytes;
  cv::imencode(extension, bgr, bytes,
               extension == ".jpg" ? std::vector<int>{cv::IMWRITE_JPEG_QUALITY, jpeg_quality}
                                   : std::vector<int>());
  return {bytes.begin(), bytes.end()};
}

void write_image(const std::string& file, const cv::Mat& rgb) {
  write_file(file, encode_image(extension_of(file), rgb));
}

void start_image_threads(int threads) {
  set_thread_limit(threads);
  cv::setNumThreads(0);  // Each image already has a thread of its own.
  cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
}

}  // namespace boxwright
