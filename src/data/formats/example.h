#pragma once

#include <tensorflow.pb.h>

#include <string>

namespace boxwright {

// The keys of the TensorFlow Object Detection API's records.
namespace keys {
constexpr const char* kEncoded = "image/encoded";
constexpr const char* kFileName = "image/filename";
constexpr const char* kSourceId = "image/source_id";
constexpr const char* kWidth = "image/width";
constexpr const char* kHeight = "image/height";
constexpr const char* kLeft = "image/object/bbox/xmin";
constexpr const char* kTop = "image/object/bbox/ymin";
constexpr const char* kRight = "image/object/bbox/xmax";
constexpr const char* kBottom = "image/object/bbox/ymax";
constexpr const char* kLabels = "image/object/class/label";
constexpr const char* kNames = "image/object/class/text";
constexpr const char* kCrowd = "image/object/is_crowd";
constexpr const char* kDifficult = "image/object/difficult";
constexpr const char* kArea = "image/object/area";
constexpr const char* kMasks = "image/object/mask";
constexpr const char* kImageLabel = "image/class/label";
constexpr const char* kImageName = "image/class/text";
}  // namespace keys

// Its lists are empty if the record lacks the key.
inline const tf::Feature& feature_of(const tf::Example& example, const char* key) {
  const auto& features = example.features().feature();
  const auto found = features.find(key);
  return found != features.end() ? found->second : tf::Feature::default_instance();
}

}  // namespace boxwright
