// A JSON file for each image, with its `shapes`.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/parallel.h"
#include "core/text.h"
#include "data/formats/collector.h"
#include "data/formats/json_reader.h"
#include "data/formats/shapes.h"

namespace boxwright {
namespace {

using Value = JsonReader::Value;

struct Shape {
  std::string label;
  std::string type = "polygon";
  std::string group;
  std::vector<double> points;

  // Empty if it has no inside.
  std::optional<Box> bounds() const {
    if (type == "circle" && points.size() == 4) {
      const double radius = std::hypot(points[2] - points[0], points[3] - points[1]);
      return Box{points[0] - radius, points[1] - radius, 2 * radius, 2 * radius};
    }
    const bool has_inside =
        type == "polygon" || type == "mask" || type == "rotation" || type.ends_with("rectangle");
    return has_inside ? std::optional(bounds_of_points(points)) : std::nullopt;
  }
};

class LabelmeFile {
 public:
  LabelmeFile(const std::string& file, Problems& problems)
      : file_(file), json_(file), problems_(problems) {
    double width = 0;
    double height = 0;
    json_.read([&](Value root) {
      JsonReader::each_field(root, [&](std::string_view key, Value value) {
        if (key == "shapes") read_shapes(value);
        if (key == "imagePath") annotation.image.file = JsonReader::key(value);
        if (key == "imageWidth") width = json_.number(value);
        if (key == "imageHeight") height = json_.number(value);
      });
    });
    annotation.image.size = stated_size(width, height);
  }

  Annotation annotation;
  bool has_outlines = false;

 private:
  void read_shapes(Value list) {
    Shape shape;
    const auto field = [&](std::string_view key, Value value) {
      if (key == "label") shape.label = JsonReader::key(value);
      if (key == "shape_type") shape.type = lowercase(JsonReader::key(value));
      if (key == "group_id") shape.group = JsonReader::key(value);
      if (key == "points") shape.points = json_.numbers(value);
    };
    json_.each_record(list, "shapes", field, [&] { add(std::exchange(shape, {})); });
  }

  // Shapes of one group and label are parts of one object.
  void add(const Shape& shape) {
    if (shape.label.empty() || shape.points.empty() || shape.points.size() % 2 != 0)
      json_.fail("needs a label, and points of x and y. Add what it lacks.");
    const std::optional<Box> box = shape.bounds();
    if (!box) {
      problems_.add(kSkippedShape, file_,
                    std::format("{}: a {} of '{}' has no inside.", file_, shape.type, shape.label));
      return;
    }
    has_outlines = has_outlines || shape.type != "rectangle";
    const auto [entry, is_new] =
        groups_.try_emplace({shape.label, shape.group}, annotation.names.size());
    if (is_new || shape.group.empty()) {
      annotation.add(shape.label, *box);
    } else {
      Object& whole = annotation.image.objects[entry->second];
      whole.box = enclosing(whole.box, *box);
      whole.area = whole.box.area();
    }
  }

  std::string file_;
  JsonReader json_;
  Problems& problems_;
  std::map<std::pair<std::string, std::string>, size_t> groups_;
};

bool is_labelme(const FileTree& tree, const std::string& file) {
  const std::string start = read_file(tree.path_of(file), 4096);
  const auto has = [&](const char* key) {
    return start.find(std::format("\"{}\"", key)) != std::string::npos;
  };
  return has("imageData") || (has("shapes") && (has("imagePath") || has("label")));
}

Dataset read(const Location& location, Problems& problems) {
  const std::vector<std::string> files = location.annotations({".json"});
  std::vector<std::optional<std::pair<Annotation, bool>>> contents(files.size());
  parallel_for_each(files.size(), [&](size_t i) {
    const std::string path = location.tree.path_of(files[i]);
    if (!is_labelme(location.tree, files[i])) return;
    problems.attempt(kBadAnnotation, path, [&] {
      LabelmeFile file(path, problems);
      contents[i] = {std::move(file.annotation), file.has_outlines};
    });
  });
  Collector collector(location, problems);
  for (size_t i = 0; i < files.size(); ++i) {
    auto& content = contents[i];
    if (!content) continue;
    collector.find_namesake(content->first.image, files[i]);
    collector.add(std::move(content->first), split_of_path(folder_of(files[i])));
    collector.dataset.has_outlines |= content->second;
  }
  return collector.finish();
}

bool recognises(const Location& location) {
  return std::ranges::any_of(location.annotations({".json"}), [&](const std::string& file) {
    return is_labelme(location.tree, file);
  });
}

}  // namespace

const Format kLabelmeFormat{"labelme", "labelme", Task::detection, recognises, read};

}  // namespace boxwright
