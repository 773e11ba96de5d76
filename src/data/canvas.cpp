#include "data/canvas.h"

#include <opencv2/core/hal/intrin.hpp>

#include "data/image_file.h"

namespace boxwright {

namespace {

// The two pixels that an output pixel lies between, along one side.
struct Taps {
  int first;
  int second;
  float first_weight;
  float second_weight;
};

std::vector<Taps> taps_along(int from, int to) {
  const float scale = static_cast<float>(to) / static_cast<float>(from);
  std::vector<Taps> all;
  for (int i = 0; i < to; ++i) {
    const float place = std::clamp((static_cast<float>(i) + 0.5F) / scale - 0.5F, 0.0F,
                                   static_cast<float>(from - 1));
    const auto first = static_cast<int>(place);
    const float past = place - static_cast<float>(first);
    const bool is_last = first == from - 1;
    all.push_back({first, is_last ? first : first + 1,
                   is_last ? 0.5F : static_cast<float>(first + 1) - place, is_last ? 0.5F : past});
  }
  return all;
}

// Reads one byte past the pixel.
cv::v_float32x4 colour_at(const uint8_t* line, ptrdiff_t x) {
  return cv::v_cvt_f32(cv::v_reinterpret_as_s32(cv::v_load_expand_q(line + 3 * x)));
}

// The arithmetic of ONNX Runtime's Resize, in the same order. OpenCV's own resizing rounds some
// values the other way, which is enough to change the box that NMS keeps.
void resize_as_onnx(const cv::Mat& image, cv::Mat& target) {
  std::vector<uint8_t> last_line(image.cols * image.elemSize() + 1);
  std::copy_n(image.ptr(image.rows - 1), last_line.size() - 1, last_line.begin());
  const auto line_at = [&](int y) { return y + 1 < image.rows ? image.ptr(y) : last_line.data(); };
  const std::vector<Taps> columns = taps_along(image.cols, target.cols);
  for (int row = 0; const Taps& y : taps_along(image.rows, target.rows)) {
    const uint8_t* upper = line_at(y.first);
    const uint8_t* lower = line_at(y.second);
    uint8_t* out = target.ptr(row++);
    for (const Taps& x : columns) {
      cv::v_float32x4 sum = cv::v_setzero_f32();
      const auto add = [&sum](const uint8_t* line, int column, float weight) {
        sum = cv::v_add(sum, cv::v_mul(cv::v_setall_f32(weight), colour_at(line, column)));
      };
      add(upper, x.first, x.first_weight * y.first_weight);
      add(upper, x.second, x.second_weight * y.first_weight);
      add(lower, x.first, x.first_weight * y.second_weight);
      add(lower, x.second, x.second_weight * y.second_weight);
      std::array<int, 4> levels{};
      cv::v_store(levels.data(), cv::v_round(sum));
      out = std::copy_n(levels.begin(), 3, out);
    }
  }
}

}  // namespace

int rounded_up_side(double pixels, int step) {
  return std::max(static_cast<int>(std::ceil(pixels / step - 1e-6)), 1) * step;
}

Size Canvas::placed_size(Size image) const {
  if (fit == Fit::stretch) return size;
  const Size room = bounds && image.is_portrait() ? bounds->turned() : bounds.value_or(size);
  // In integers, so that an export can do exactly the same.
  const auto side = [](int64_t own, int64_t other, int64_t own_room, int64_t other_room) {
    return static_cast<int>(
        std::clamp<int64_t>((own * other_room + other / 2) / other, 1, own_room));
  };
  return {side(image.width, image.height, room.width, room.height),
          side(image.height, image.width, room.height, room.width)};
}

void Canvas::draw(const cv::Mat& image, cv::Mat& pixels) const {
  const Size whole = size_for(size_of(image));
  const Size placed = placed_size(size_of(image));
  pixels.create(whole.height, whole.width, CV_8UC3);
  if (placed != whole) pixels = padding_colour();
  cv::Mat target = pixels(cv::Rect(0, 0, placed.width, placed.height));
  resize_as_onnx(image, target);
}

Box Canvas::to_image(const Box& box, Size image) const {
  const Size placed = placed_size(image);
  return intersection(
      box.scaled(1.0 * image.width / placed.width, 1.0 * image.height / placed.height),
      box_of(image));
}

}  // namespace boxwright
