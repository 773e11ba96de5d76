#include "data/writers/coco_results.h"

#include <unordered_map>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/file_tree.h"
#include "data/writers/coco_records.h"

namespace boxwright {
namespace {

using ImagesByName = std::unordered_multimap<std::string_view, const Image*>;

Json id_from_name(const std::string& file) {
  const std::string_view stem = stem_of(file);
  const bool is_digits = stem.find_first_not_of("0123456789") == std::string_view::npos;
  const std::optional<int64_t> number = is_digits ? parse_integer(stem) : std::nullopt;
  return number ? Json(*number) : Json(file_name_of(file));
}

Json id_from_truth(const std::string& file, const ImagesByName& truth) {
  const size_t count = truth.count(file_name_of(file));
  if (count != 1) {
    throw InputError("--ids has {} named like {}. Give it the annotation file of these images.",
                     count_of(count, "image"), file);
  }
  const std::optional<int64_t>& id = truth.find(file_name_of(file))->second->id;
  return id ? Json(*id) : id_from_name(file);
}

std::vector<Json> image_ids(std::span<const std::string> files,
                            const std::optional<Dataset>& truth) {
  ImagesByName by_name;
  if (truth) {
    for (const auto& [split, images] : truth->splits) {
      for (const Image& image : images) by_name.emplace(file_name_of(image.file), &image);
    }
  }
  std::vector<Json> ids;
  std::map<Json, std::string_view> owners;
  for (const std::string& file : files) {
    ids.push_back(truth ? id_from_truth(file, by_name) : id_from_name(file));
    if (const auto [owner, is_new] = owners.emplace(ids.back(), file); !is_new) {
      throw InputError("{} and {} would have the same image_id. Write their results apart.",
                       owner->second, file);
    }
  }
  return ids;
}

}  // namespace

CocoIds find_coco_ids(std::span<const std::string> files, std::span<const Class> classes,
                      const std::optional<Dataset>& truth) {
  CocoIds ids{image_ids(files, truth)};
  const std::span<const Class> known = truth ? truth->classes : classes;
  std::vector<std::string> unknown;
  for (const Class& item : classes) {
    const auto found = std::ranges::find(known, item.name, &Class::name);
    ids.classes.push_back(found != known.end() ? std::optional(found->id) : std::nullopt);
    if (found == known.end()) unknown.push_back(item.name);
  }
  if (!unknown.empty()) note("Left out of the results, as --ids lacks them: {}", join(unknown));
  return ids;
}

void CocoResultsWriter::add(size_t image, std::span<const Detection> detections) {
  for (const Detection& detection : detections) {
    const std::optional<int64_t>& category = ids_.classes[detection.label];
    if (!category) continue;
    Json record = coco_record(ids_.images[image], *category, detection.box);
    record["score"] = rounded(detection.score, 7);
    if (detection.has_mask()) record["segmentation"] = coco_runs(detection.mask);
    list_.add(record);
  }
}

void CocoResultsWriter::finish() {
  list_.close();
  file_.publish();
}

}  // namespace boxwright
