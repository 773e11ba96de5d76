#include "data/tfrecord.h"

#include <algorithm>

#include <opencv2/imgcodecs.hpp>
#include "core/log.h"
#include "data/file_tree.h"
#include "data/formats/example.h"
#include "data/formats/label_map.h"
#include "data/image_bytes.h"
#include "data/outline.h"
#include "data/writers/images.h"
#include "data/writers/writer.h"

namespace boxwright {
namespace {

std::string png_of(const Object& object, Size image) {
  const Outline outline = object.outline ? *object.outline : Outline::of_box(object.box);
  std::vector<uint8_t> bytes;
  cv::imencode(".png", pixels_of(outline.mask(image)), bytes);
  return {bytes.begin(), bytes.end()};
}

std::string example_of(const Image& image, const Dataset& dataset,
                       const std::vector<Class>& classes) {
  tf::Example example;
  auto& features = *example.mutable_features()->mutable_feature();
  const auto add_text = [&](const char* key, const std::string& text) {
    features[key].mutable_bytes()->add_value(text);
  };
  const auto add_integer = [&](const char* key, int64_t value) {
    features[key].mutable_integers()->add_value(value);
  };
  const auto add_float = [&](const char* key, double value) {
    features[key].mutable_floats()->add_value(static_cast<float>(value));
  };

  const ImageCopy copy = portable_copy(image.file);
  const std::string name = std::string(stem_of(image.file)) + copy.extension;
  add_text(keys::kEncoded, copy.bytes);
  add_text("image/format", copy.extension == ".jpg" ? "jpeg" : "png");
  add_text(keys::kFileName, name);
  add_text(keys::kSourceId, image.id ? std::to_string(*image.id) : name);
  add_integer(keys::kWidth, image.size.width);
  add_integer(keys::kHeight, image.size.height);
  if (dataset.task == Task::classification) {
    add_integer(keys::kImageLabel, classes[image.label].id);
    add_text(keys::kImageName, classes[image.label].name);
  }
  for (const Object& object : image.objects) {
    const Box share = object.box.scaled(1.0 / image.size.width, 1.0 / image.size.height);
    add_float(keys::kLeft, share.x);
    add_float(keys::kTop, share.y);
    add_float(keys::kRight, share.right());
    add_float(keys::kBottom, share.bottom());
    add_float(keys::kArea, object.area);
    add_integer(keys::kLabels, classes[object.label].id);
    add_text(keys::kNames, classes[object.label].name);
    add_integer(keys::kCrowd, object.crowd ? 1 : 0);
    add_integer(keys::kDifficult, object.difficult ? 1 : 0);
    if (dataset.has_outlines) add_text(keys::kMasks, png_of(object, image.size));
  }
  return example.SerializeAsString();
}

}  // namespace

void write_tfrecord(const Dataset& dataset, const std::string& /*origin*/, const fs::path& folder) {
  constexpr uint64_t kShardBytes = 100'000'000;
  std::vector<Class> classes = dataset.classes;
  if (const int64_t shift = 1 - std::ranges::min(classes, {}, &Class::id).id; shift > 0) {
    note("Each class id is {} higher, as the Object Detection API counts from 1.", shift);
    for (Class& item : classes) item.id += shift;
  }
  for (const auto& [split, images] : dataset.splits) {
    uint64_t bytes = 0;
    for (const Image& image : images) bytes += image_byte_count(image.file);
    const size_t shards = bytes / kShardBytes + 1;
    for (size_t shard = 0; shard < shards; ++shard) {
      Draft file(folder / formatted("{}.record-{:05}-of-{:05}", split, shard, shards));
      for (size_t i = images.size() * shard / shards; i < images.size() * (shard + 1) / shards; ++i)
        file.append(frame_record(example_of(images[i], dataset, classes)));
      file.publish();
    }
  }
  write_file(folder / "label_map.pbtxt", to_label_map(classes));
}

}  // namespace boxwright
