// A JSON file for each image, with its `shapes`.

#include <algorithm>
#include <cmath>
#include <utility>

#include <absl/strings/escaping.h>
#include "core/format.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/formats/collector.h"
#include "data/formats/json_reader.h"

namespace boxwright {
namespace {

using Value = JsonReader::Value;

struct Shape {
  std::string label;
  std::string type = "polygon";
  std::string group;
  std::vector<double> points;
  std::string mask;  // A PNG, in base 64.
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

 private:
  void read_shapes(Value list) {
    Shape shape;
    const auto field = [&](std::string_view key, Value value) {
      if (key == "label") shape.label = JsonReader::key(value);
      if (key == "shape_type") shape.type = lowercase(JsonReader::key(value));
      if (key == "group_id") shape.group = JsonReader::key(value);
      if (key == "points") shape.points = json_.numbers(value);
      if (key == "mask") shape.mask = JsonReader::key(value);
    };
    json_.each_record(list, "shapes", field, [&] { add(std::exchange(shape, {})); });
  }

  // Empty if it has no inside.
  std::optional<Outline> outline_of(const Shape& shape) const {
    const std::vector<double>& points = shape.points;
    if (shape.type == "circle" && points.size() == 4) {
      const double radius = std::hypot(points[2] - points[0], points[3] - points[1]);
      return Outline::of_ellipse({points[0] - radius, points[1] - radius, 2 * radius, 2 * radius});
    }
    if (shape.type == "mask" && !shape.mask.empty()) {
      std::string png;
      const auto mask = absl::Base64Unescape(shape.mask, &png) ? decode_mask(png) : std::nullopt;
      if (!mask) json_.fail("its mask is not a PNG in base 64. Save the file again.");
      return Outline::of_patch(*mask, bounds_of(points).x, bounds_of(points).y);
    }
    if (shape.type == "rectangle" || shape.type == "mask")
      return Outline::of_box(bounds_of(points));
    if (shape.type == "polygon" || shape.type == "rotation" || shape.type.ends_with("rectangle"))
      return Outline{{points}};
    return std::nullopt;
  }

  // Shapes of one group and label are parts of one object.
  void add(const Shape& shape) {
    if (shape.label.empty() || shape.points.empty() || shape.points.size() % 2 != 0)
      json_.fail("needs a label, and points of x and y. Add what it lacks.");
    std::optional<Outline> outline = outline_of(shape);
    if (!outline) {
      problems_.add(kSkippedShape, file_,
                    formatted("{}: a {} of '{}' has no inside.", file_, shape.type, shape.label));
      return;
    }
    const auto [entry, is_new] =
        groups_.try_emplace({shape.label, shape.group}, annotation.names.size());
    if (!is_new && !shape.group.empty()) {
      Object& whole = annotation.image.objects[entry->second];
      outline->add(whole.outline ? *whole.outline : Outline::of_box(whole.box));
      whole.box = outline->bounds();
      whole.area = whole.box.area();
      whole.outline = std::make_shared<Outline>(std::move(*outline));
    } else if (shape.type == "rectangle") {
      annotation.add(shape.label, bounds_of(shape.points));
    } else {
      annotation.add(shape.label, std::move(*outline));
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
    return start.find(formatted("\"{}\"", key)) != std::string::npos;
  };
  return has("imageData") || (has("shapes") && (has("imagePath") || has("label")));
}

Dataset read(const Location& location, Problems& problems) {
  const std::vector<std::string> files = location.annotations({".json"});
  std::vector<std::optional<Annotation>> contents(files.size());
  parallel_for_each(files.size(), [&](size_t i) {
    const std::string path = location.tree.path_of(files[i]);
    if (!is_labelme(location.tree, files[i])) return;
    problems.attempt(kBadAnnotation, path,
                     [&] { contents[i] = LabelmeFile(path, problems).annotation; });
  });
  Collector collector(location, problems);
  for (size_t i = 0; i < files.size(); ++i) {
    auto& content = contents[i];
    if (!content) continue;
    collector.find_namesake(content->image, files[i]);
    collector.add(std::move(*content), split_of_path(folder_of(files[i])));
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
