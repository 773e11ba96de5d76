// Records are indexed, and their images stay on the disk until they are wanted.

#include "data/tfrecord.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include <opencv2/core.hpp>
#include "core/error.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/formats/collector.h"
#include "data/formats/example.h"
#include "data/image_bytes.h"
#include "data/outline.h"
#include "data/unpack.h"

namespace boxwright {
namespace {

constexpr const char* kShardPattern = "*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]*";

// A class as a record gives it. Either may be missing.
struct Mention {
  std::string name;
  std::optional<int64_t> id;
};

struct Record {
  Image image;
  std::vector<Mention> classes;  // For each object, or the one of the whole image.
};

class RecordReader {
 public:
  RecordReader(const std::string& payload, std::string place) : place_(std::move(place)) {
    if (!example_.ParseFromString(payload)) fail("is not a tf.train.Example");
  }

  Task task() const {
    const bool has_label =
        !mentions(keys::kImageName, keys::kImageLabel).empty() || has("class_id");
    return has_label && !has(keys::kLabels) && !has(keys::kNames) ? Task::classification
                                                                  : Task::detection;
  }

  Record read(Task task, const std::string& file, const std::string& payload,
              uint64_t offset) const {
    const std::string& encoded = text(has(keys::kEncoded) ? keys::kEncoded : "image/img");
    if (encoded.empty()) fail("has no image/encoded");
    const std::string_view name = file_name_of(text(keys::kFileName));
    Record record{{path_of_stretch(file, offset + payload.find(encoded), encoded.size(),
                                   name.empty() ? "image" : name),
                   parse_integer(text(keys::kSourceId))}};
    if (task == Task::classification) {
      record.classes =
          mentions(keys::kImageName, has(keys::kImageLabel) ? keys::kImageLabel : "class_id");
      if (record.classes.size() != 1) fail("needs exactly one image/class/label");
    } else {
      record.image.size = stated_size(integer(keys::kWidth, 0), integer(keys::kHeight, 0));
      record.classes = mentions(keys::kNames, keys::kLabels);
      record.image.objects = objects(record.classes.size());
    }
    return record;
  }

  // A PNG for each object, or else all their pixels as numbers.
  void add_masks(Image& image) const {
    const tf::Feature& masks = feature_of(example_, keys::kMasks);
    const auto& pngs = masks.bytes().value();
    const auto& levels = masks.floats().value();
    if (pngs.empty() && levels.empty()) return;
    const auto [width, height] = image.size;
    if (std::cmp_not_equal(pngs.size(), image.objects.size()) &&
        levels.size() != box_of(image.size).area() * static_cast<double>(image.objects.size()))
      fail("needs one image/object/mask of the image's size for each object");
    for (int i = 0; Object& object : image.objects) {
      const auto mask =
          levels.empty()
              ? decode_mask(pngs[i])
              : mask_of(cv::Mat(std::vector(levels.begin() + ptrdiff_t{i} * width * height,
                                            levels.begin() + ptrdiff_t{i + 1} * width * height))
                            .reshape(1, height) > 0);
      if (!mask) fail("has an image/object/mask that is not a PNG");
      object.outline = std::make_shared<Outline>(Outline{{}, {{*mask}}});
      ++i;
    }
  }

  bool has(const char* key) const { return example_.features().feature().contains(key); }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    throw InputError("{} {}. Write the file again.", place_, problem);
  }

  const std::string& text(const char* key) const {
    static const std::string none;
    const auto& values = feature_of(example_, key).bytes().value();
    return values.empty() ? none : values[0];
  }

  double integer(const char* key, int index) const {
    const auto& values = feature_of(example_, key).integers().value();
    return index < values.size() ? static_cast<double>(values[index]) : 0;
  }

  std::vector<Mention> mentions(const char* names_key, const char* ids_key) const {
    const auto& names = feature_of(example_, names_key).bytes().value();
    const auto& ids = feature_of(example_, ids_key).integers().value();
    if (!names.empty() && !ids.empty() && names.size() != ids.size())
      fail("has more or fewer class names than ids");
    std::vector<Mention> all(std::max(names.size(), ids.size()));
    for (int i = 0; i < names.size(); ++i) all[i].name = class_name(names[i]);
    for (int i = 0; i < ids.size(); ++i) all[i].id = ids[i];
    return all;
  }

  std::vector<Object> objects(size_t count) const {
    const auto floats = [&](const char* key) -> const auto& {
      const auto& values = feature_of(example_, key).floats().value();
      if (std::cmp_not_equal(values.size(), count))
        fail(formatted("has {} classes, but {} of {}", count, values.size(), key));
      return values;
    };
    const std::array edges{&floats(keys::kLeft), &floats(keys::kTop), &floats(keys::kRight),
                           &floats(keys::kBottom)};
    std::vector<Object> all(count);
    for (int i = 0; Object& object : all) {
      const auto edge = [&](size_t side) { return (*edges[side])[i]; };
      object = {Box::from_corners(edge(0), edge(1), edge(2), edge(3)), 0, 0,
                integer(keys::kCrowd, i) != 0, integer(keys::kDifficult, i) != 0};
      ++i;
    }
    return all;
  }

  tf::Example example_;
  std::string place_;
};

// A record's text counts over its number, as in the Object Detection API. Where a label map has
// another name for the number and not the text, the text is that class's code.
int label_of(const Mention& mention, const std::vector<Class>& map, ClassTable& classes,
             const std::string& file) {
  auto known = std::ranges::find(map, mention.name, &Class::name);
  if (known == map.end() && (mention.name.empty() || mention.name.starts_with("/m/")))
    known = std::ranges::find(map, mention.id, &Class::id);
  if (known != map.end()) return classes.label_of(known->name, known->id);
  if (!mention.name.empty())
    return classes.label_of(mention.name, map.empty() ? mention.id : std::nullopt);
  if (!map.empty() || !mention.id) {
    throw InputError("{}: the class {} is not in the label map. Add it there.", file,
                     mention.id.value_or(0));
  }
  return classes.label_of(std::to_string(*mention.id), mention.id);
}

void require_all_shards(const FileTree& tree, const std::vector<std::string>& files) {
  std::map<std::pair<std::string, std::string>, int64_t> counts;
  for (const std::string& file : files) {
    if (matches(file, kShardPattern)) {
      const size_t at = file.rfind("-of-");
      ++counts[{file.substr(0, at - 6), file.substr(at + 4, 5)}];
    }
  }
  for (const auto& [set, count] : counts) {
    if (count == parse_integer(set.second)) continue;
    throw InputError(
        "{} has {} of its {} shards. Copy the rest, or name those to use with a pattern.",
        tree.path_of(set.first), count, parse_integer(set.second).value_or(0));
  }
}

// An empty shard holds no records, but it is one of the set.
std::vector<std::string> record_files(const Location& location) {
  std::vector<std::string> files = location.candidates().files;
  std::erase_if(files, [&](const std::string& file) {
    const std::string name = lowercase(file_name_of(file));
    const bool is_shard = matches(name, kShardPattern);
    const bool is_named_so = is_shard || name.find(".record") != std::string::npos ||
                             name.find(".tfrec") != std::string::npos;
    if (is_image(file) || (!is_named_so && !location.annotation)) return true;
    const std::string start = read_file(location.tree.path_of(file), 16);
    return !starts_with_record(start) && !(is_named_so && is_gzip(start)) &&
           !(is_shard && start.empty());
  });
  return files;
}

std::string plain_file(const std::string& file) {
  return is_gzip(read_file(file, 2)) ? decompressed(file).string() : file;
}

template <Task kTask>
Dataset read(const Location& location, Problems& problems) {
  const std::vector<std::string> files = record_files(location);
  if (!location.annotation) require_all_shards(location.tree, files);
  std::vector<std::vector<Record>> contents(files.size());
  std::atomic<bool> has_masks = false;
  parallel_for_each(files.size(), [&](size_t i) {
    const std::string named = location.tree.path_of(files[i]);
    problems.attempt(kBadAnnotation, named, [&] {
      const std::string file = plain_file(named);
      for (RecordFile records(file); records.next();) {
        const RecordReader reader(records.payload(),
                                  formatted("{}: record {}", named, contents[i].size() + 1));
        contents[i].push_back(reader.read(kTask, file, records.payload(), records.offset()));
        if (reader.has(keys::kMasks)) has_masks = true;
        if (location.needs_outlines) reader.add_masks(contents[i].back().image);
      }
    });
  });

  Dataset dataset{kTask};
  dataset.has_outlines = has_masks;
  ClassTable classes;
  for (const Class& known : location.label_map) classes.label_of(known.name, known.id);
  for (size_t i = 0; i < files.size(); ++i) {
    for (auto& [image, mentions] : contents[i]) {
      for (size_t k = 0; k < mentions.size(); ++k) {
        (kTask == Task::detection ? image.objects[k].label : image.label) =
            label_of(mentions[k], location.label_map, classes, location.tree.path_of(files[i]));
      }
      dataset.splits[split_of_path(files[i])].push_back(std::move(image));
    }
  }
  classes.finish(dataset);
  return dataset;
}

// The first record decides the task.
template <Task kTask>
bool recognises(const Location& location) {
  for (const std::string& name : record_files(location)) {
    const std::string file = location.tree.path_of(name);
    RecordFile records(plain_file(file));
    if (records.next()) return RecordReader(records.payload(), file + ": record 1").task() == kTask;
  }
  return false;
}

}  // namespace

const Format kTfRecordFormat{"tfrecord",
                             "TFRecord",
                             Task::detection,
                             recognises<Task::detection>,
                             read<Task::detection>,
                             /*has_relative_boxes=*/true};
const Format kTfRecordClassFormat{"tfrecord", "TFRecord", Task::classification,
                                  recognises<Task::classification>, read<Task::classification>};

}  // namespace boxwright
