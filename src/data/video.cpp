#include "data/video.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "core/companions.h"
#include "core/error.h"
#include "core/text.h"

namespace boxwright {
namespace {

// Every frame once, as a stream of PPM images. Naming the containers keeps a playlist in disguise
// from opening other files or addresses.
std::vector<std::string> decoder_command(const std::string& file) {
  return {program_named("ffmpeg"),
          "-nostdin",
          "-loglevel",
          "error",
          "-format_whitelist",
          "mov,matroska,avi,mpeg,mpegts,asf,flv",
          "-i",
          "file:" + file,
          "-map",
          "0:v:0",
          "-fps_mode",
          "passthrough",
          "-pix_fmt",
          "rgb24",
          "-codec",
          "ppm",
          "-f",
          "image2pipe",
          "pipe:1"};
}

// 0 if it cannot be started.
pid_t start(std::vector<std::string> command, int output, int errors) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  pid_t process = 0;
  const int error = ::posix_spawnp(&process, words[0], &actions, nullptr, words.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? process : 0;
}

std::string read_line(std::FILE* stream) {
  std::array<char, 256> line{};
  return std::fgets(line.data(), line.size(), stream) != nullptr ? std::string(trim(line.data()))
                                                                 : "";
}

}  // namespace

VideoReader::VideoReader(const std::string& file) : file_(file) {
  std::array<int, 2> ends{};
  if (!complaints_ || ::pipe2(ends.data(), O_CLOEXEC) != 0)
    throw Failure("Cannot decode {}: {}.", file, std::generic_category().message(errno));
  frames_.reset(::fdopen(ends[0], "rb"));
  process_ = start(decoder_command(file), ends[1], ::fileno(complaints_.get()));
  ::close(ends[1]);
  if (process_ == 0)
    throw Failure("Reading {} needs ffmpeg. Install FFmpeg, and put it on PATH.", file);
}

VideoReader::~VideoReader() {
  if (process_ == 0) return;
  ::kill(process_, SIGKILL);
  ::waitpid(process_, nullptr, 0);
}

cv::Mat VideoReader::next() {
  std::array<std::string, 3> header;  // "P6", the size, and the highest level.
  for (std::string& line : header) line = read_line(frames_.get());
  if (const auto sides = split(header[1], " "); sides.size() == 2) {
    cv::Mat frame(parse_integer(sides[1]).value_or(0), parse_integer(sides[0]).value_or(0),
                  CV_8UC3);
    if (std::fread(frame.data, frame.elemSize(), frame.total(), frames_.get()) == frame.total())
      return frame;
  }
  wait_for_end();
  return {};
}

void VideoReader::wait_for_end() {
  int status = 0;
  if (process_ != 0) ::waitpid(std::exchange(process_, 0), &status, 0);
  std::fseek(complaints_.get(), 0, SEEK_SET);
  const std::string complaint = read_line(complaints_.get());
  if (status != 0 || !complaint.empty()) {
    throw InputError("{} is damaged, or is not a video. Replace it or remove it. FFmpeg says: {}",
                     file_, complaint);
  }
}

}  // namespace boxwright
