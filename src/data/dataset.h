#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <memory>
#include "core/mask.h"

namespace boxwright {

struct Outline;

enum class Task : uint8_t { detection, classification };

inline const char* name_of(Task task) {
  return task == Task::detection ? "detection" : "classification";
}

struct Class {
  std::string name;
  int64_t id = 0;  // The data set's own, which results give back.

  bool operator==(const Class&) const = default;
};

struct Object {
  Box box;
  double area = 0;  // Of its outline, where the data gives one. It decides small, medium or large.
  int label = 0;    // An index into the classes.
  bool crowd = false;
  bool difficult = false;                  // Only VOC's metrics leave it out.
  std::shared_ptr<const Outline> outline;  // Null for a plain box.
};

struct Image {
  std::string file;
  std::optional<int64_t> id;  // Only some formats have them.
  Size size;                  // Upright.
  std::vector<Object> objects;
  int label = 0;  // The whole image's class, for classification.
};

using Images = std::vector<Image>;

// Crowds aside.
inline bool has_outlines(const Images& images) {
  return std::ranges::any_of(images, [](const Image& image) {
    return std::ranges::any_of(image.objects,
                               [](const Object& one) { return one.outline && !one.crowd; });
  });
}

// Names of splits. `all` holds the images that the data set assigns to none.
constexpr const char* kTrain = "train";
constexpr const char* kVal = "val";
constexpr const char* kTest = "test";
constexpr const char* kAll = "all";

struct Dataset {
  Task task = Task::detection;
  std::vector<Class> classes;
  std::map<std::string, Images> splits;
  std::vector<std::string> folders;  // Where it lies, and so where nothing may be written.
  bool has_own_ids = false;
  bool has_outlines = false;  // Its files do, even if they were not asked for.
  std::string format;
  std::vector<std::string> names_as_read;  // Before classes were renamed and dropped.
};

struct Detection {
  Box box;
  double score = 0;
  int label = 0;
  Mask mask;  // Of no size, unless the model has masks.
  // If given, it decides small, medium or large in place of the box or the mask that is scored.
  std::optional<double> area;

  bool has_mask() const { return mask.size.width > 0; }
};

// What a model says of one image: a detector's detections, or each class's probability.
struct Prediction {
  std::vector<Detection> detections;
  std::vector<float> probabilities;
};

}  // namespace boxwright
