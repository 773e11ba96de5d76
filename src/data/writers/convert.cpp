#include "data/writers/convert.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/file_tree.h"
#include "data/outline.h"
#include "data/writers/images.h"

namespace boxwright {
namespace {

// Returns whether any are left. Only COCO states their areas, so other formats' are measured.
bool settle_outlines(Dataset& dataset) {
  dataset.has_outlines = false;
  for (auto& [name, images] : dataset.splits) {
    for (Image& image : images) {
      for (Object& object : image.objects) {
        if (!object.outline) continue;
        dataset.has_outlines = true;
        if (dataset.format != "coco") object.area = object.outline->mask(image.size).area();
      }
    }
  }
  return dataset.has_outlines;
}

void give_up_what_it_lacks(Dataset& dataset, const Writer& writer) {
  size_t crowds = 0;
  size_t difficult = 0;
  for (auto& [name, images] : dataset.splits) {
    for (Image& image : images) {
      if (!writer.keeps_crowds) crowds += std::erase_if(image.objects, std::mem_fn(&Object::crowd));
      if (!writer.keeps_difficult)
        difficult += std::ranges::count_if(image.objects, &Object::difficult);
    }
  }
  if (crowds > 0)
    note("Lost: {}, which {} cannot mark.", count_of(crowds, "crowd region"), writer.name);
  if (difficult > 0) note("Lost: the difficult flag of {}.", count_of(difficult, "object"));
  if (const bool had_outlines = dataset.has_outlines;
      settle_outlines(dataset) && writer.loss_of_outlines != nullptr) {
    note("Lost: {}", writer.loss_of_outlines);
  } else if (had_outlines && !dataset.has_outlines) {
    note("Lost: outlines and masks. Their boxes are written.");
  }
  if (!dataset.has_own_ids) return;
  const auto are_in_order = [&](int64_t next) {
    return std::ranges::all_of(dataset.classes,
                               [&](const Class& item) { return item.id == next++; });
  };
  if (writer.write == write_voc || (writer.write == write_yolo && !are_in_order(0)))
    note("Lost: the classes' ids. Their names stay.");
}

void copy_images(Dataset& dataset, const Writer& writer, const fs::path& folder) {
  std::vector<Image*> places;
  std::vector<std::string> names;
  for (auto& [split, images] : dataset.splits) {
    create_folder(folder / writer.folder_for(split));
    for (Image& image : images) {
      places.push_back(&image);
      names.push_back(writer.folder_for(split) / flattened(std::string(file_name_of(image.file))));
    }
  }
  const std::vector<std::string> stems = distinct_stems(names);
  parallel_for_each(places.size(), [&](size_t i) {
    Image& image = *places[i];
    const ImageCopy copy = portable_copy(image.file);
    image.file = folder / (stems[i] + copy.extension);
    write_file(image.file, copy.bytes);
  });
}

}  // namespace

void convert(Dataset dataset, const Writer& writer, const fs::path& folder) {
  if (dataset.task != Task::detection && writer.image_folder != nullptr)
    throw InputError(
        "{} holds boxes, and this data has classes of whole images. Use --to tfrecord.",
        writer.name);
  if (dataset.splits.size() > 1 && dataset.splits.contains(kAll)) {
    const char* name = dataset.splits.contains(kTrain) ? "other" : kTrain;
    note("Images outside the named splits are written as '{}'.", name);
    dataset.splits[name] = std::move(dataset.splits.extract(kAll).mapped());
  }
  give_up_what_it_lacks(dataset, writer);
  create_folder(folder);
  if (writer.image_folder != nullptr) copy_images(dataset, writer, folder);
  writer.write(dataset, "Converted by Boxwright from " + dataset.format, folder);
}

}  // namespace boxwright
