#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/error.h"
#include "core/log.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/classes.h"
#include "data/formats/yolo_yaml.h"
#include "data/outline.h"

namespace boxwright {
namespace {

// An image's labels lie in the `labels` twin of its `images` folder, beside it, or in a `labels`
// folder beside its own.
class LabelFinder {
 public:
  explicit LabelFinder(const FileTree& tree) {
    for (const std::string& file : tree.with_extension({".txt"})) files_[lowercase(file)] = file;
  }

  const std::string* find(const std::string& image) const {
    const std::string beside = lowercase(formatted("/{}{}.txt", folder_of(image), stem_of(image)));
    std::string twin = beside;
    if (const size_t at = twin.rfind("/images/"); at != std::string::npos) {
      twin.replace(at + 1, std::size("images") - 1, "labels");
    }
    const std::string_view folder = folder_of(beside);
    const std::string sibling = formatted(
        "/{}labels/{}", folder_of(folder.substr(1, folder.size() - 2)), file_name_of(beside));
    for (const std::string& candidate : {twin, beside, sibling}) {
      if (const auto found = files_.find(candidate.substr(1)); found != files_.end()) {
        return &found->second;
      }
    }
    return nullptr;
  }

 private:
  std::unordered_map<std::string, std::string> files_;
};

// Commas separate the fields, unless something else does: then they are decimal commas.
std::optional<std::vector<double>> numbers_of(std::string_view line) {
  std::vector<std::string_view> fields = split(line, " \t;");
  if (fields.size() < 5) fields = split(line, " \t;,");
  std::vector<double> numbers;
  for (const std::string_view field : fields) {
    std::string text(field.substr(0, field.find_last_not_of(',') + 1));
    std::ranges::replace(text, ',', '.');
    const auto number = parse_number(text);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

// The object's label is the class's number as written.
Object parse_object(std::string_view line, const std::string& place,
                    const YoloDescription& description) {
  constexpr double kMostOverhang = 1.5;
  constexpr double kMostClasses = 1e6;
  std::vector<double> numbers = numbers_of(line).value_or(std::vector<double>());
  if (description.has_keypoints && numbers.size() > 5) numbers.resize(5);
  if (numbers.size() < 5 || numbers.size() % 2 == 0) {
    throw InputError(
        "{}: expected `class x y width height`, or a class and a polygon's points, "
        "but found '{}'. Correct the line.",
        place, line.substr(0, 80));
  }
  const double id = numbers[0];
  const bool is_index = id == std::floor(id) && id >= 0 && id < kMostClasses;
  if (!is_index || (!description.names.empty() && !description.names.contains(std::llround(id)))) {
    throw InputError(
        "{}: there is no class {}. Classes count from 0; correct the line, or add the "
        "class to the list of names.",
        place, id);
  }
  const std::span values = std::span(numbers).subspan(1);
  if (std::ranges::max(values) > kMostOverhang) {
    throw InputError(
        "{}: {} is not a fraction of the image. Divide x and width by the image's "
        "width, and y and height by its height.",
        place, std::ranges::max(values));
  }
  const Box box = values.size() > 4 ? bounds_of(values)
                                    : Box{values[0] - values[2] / 2, values[1] - values[3] / 2,
                                          values[2], values[3]};
  Object object{box, box.area(), static_cast<int>(id)};
  if (values.size() > 4)
    object.outline = std::make_shared<Outline>(Outline{{Polygon(values.begin(), values.end())}});
  return object;
}

std::vector<Object> read_labels(const std::string& file, const YoloDescription& description) {
  std::vector<Object> objects;
  const std::string text = read_text(file);
  for (int number = 0; const std::string_view line : split_lines(text)) {
    ++number;
    if (split(line, " \t;,").empty() || line.starts_with('#')) continue;
    objects.push_back(parse_object(line, formatted("{}:{}", file, number), description));
  }
  return objects;
}

Images read_split(const LabelFinder& labels, const std::string& split,
                  const YoloDescription& description, Problems& problems) {
  const FileTree& tree = description.tree;
  std::vector<std::string> files = description.images.at(split);
  const auto is_unlabelled = [&](const std::string& file) { return labels.find(file) == nullptr; };
  const size_t unlabelled = std::ranges::count_if(files, is_unlabelled);
  if (unlabelled == files.size()) {
    note("Passed over the {} split: none of its {} has a label file.", split,
         count_of(files.size(), "image"));
    return {};
  }
  if (!description.has_yaml) std::erase_if(files, is_unlabelled);
  Images images(files.size());
  parallel_for_each(files.size(), [&](size_t i) {
    images[i].file = tree.path_of(files[i]);
    if (const std::string* file = labels.find(files[i])) {
      const std::string path = tree.path_of(*file);
      problems.attempt(kBadAnnotation, path,
                       [&] { images[i].objects = read_labels(path, description); });
    } else {
      problems.add(kAssumedNegative, images[i].file,
                   images[i].file + " has no label file, and is taken to show no objects.");
    }
  });
  return images;
}

Dataset read(const Location& location, Problems& problems) {
  const YoloDescription description = describe_yolo(location);
  const LabelFinder labels(description.tree);
  ClassTable classes;
  for (const auto& [id, name] : description.names) classes.label_of(name, id);
  Dataset dataset;
  dataset.folders.assign(description.tree.outside.begin(), description.tree.outside.end());
  for (const auto& [split, files] : description.images) {
    for (Image& image : dataset.splits[split] = read_split(labels, split, description, problems)) {
      for (Object& object : image.objects) {
        dataset.has_outlines |= object.outline != nullptr;
        const int id = object.label;
        object.label = classes.label_of(
            description.names.empty() ? std::to_string(id) : description.names.at(id), id);
      }
    }
  }
  classes.finish(dataset);
  return dataset;
}

bool recognises(const Location& location) {
  if (location.annotation) return find_yolo_yaml(location).has_value();
  const LabelFinder labels(location.tree);
  return std::ranges::any_of(location.tree.images(), [&](const std::string& image) {
    return labels.find(image) != nullptr;
  });
}

}  // namespace

const Format kYoloFormat{"yolo",
                         "YOLO",
                         Task::detection,
                         recognises,
                         read,
                         /*has_relative_boxes=*/true};

}  // namespace boxwright
