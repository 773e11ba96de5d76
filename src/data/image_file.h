#pragma once

#include <opencv2/core/mat.hpp>
#include <string>

#include "core/box.h"
#include "data/outline.h"

namespace boxwright {

constexpr double kMostPixels = 250e6;

struct ImageHeader {
  Size stored;
  int orientation = 1;  // EXIF's, from 1 to 8.

  Size upright() const { return orientation >= 5 ? Size{stored.height, stored.width} : stored; }
  // Where a box on the stored pixels lies in the upright image.
  Box turned_upright(const Box& box) const;
  Outline turned_upright(Outline outline) const;
  cv::Mat turned_upright(cv::Mat pixels) const;  // It may change them.
};

// Decodes no pixels of a JPEG or a PNG.
ImageHeader probe_image(const std::string& file);

// Upright 8-bit RGB. Given `enough`, a JPEG may be decoded at a fraction of its size, which is
// much faster, but no smaller than that.
cv::Mat decode_image(const std::string& file);
cv::Mat decode_image(const std::string& file, Size enough);

// The file's extension chooses the format.
std::string encode_image(const std::string& extension, const cv::Mat& rgb, int jpeg_quality = 95);
void write_image(const std::string& file, const cv::Mat& rgb);

inline Size size_of(const cv::Mat& image) { return {image.cols, image.rows}; }

// Sets how many threads read images and labels, and silences the decoders.
void start_image_threads(int threads);

}  // namespace boxwright
