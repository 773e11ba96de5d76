#pragma once

#include <sys/types.h>

#include <cstdio>
#include <memory>
#include <opencv2/core/mat.hpp>
#include <string>

namespace boxwright {

// A video's frames in turn, decoded by an ffmpeg process.
class VideoReader {
 public:
  explicit VideoReader(const std::string& file);
  ~VideoReader();
  VideoReader(const VideoReader&) = delete;
  VideoReader& operator=(const VideoReader&) = delete;

  // Upright 8-bit RGB, or an empty image after the last. Throws there if the file is damaged.
  cv::Mat next();

 private:
  using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  void wait_for_end();

  std::string file_;
  pid_t process_ = 0;
  Stream frames_{nullptr, std::fclose};
  Stream complaints_{std::tmpfile(), std::fclose};
};

}  // namespace boxwright
