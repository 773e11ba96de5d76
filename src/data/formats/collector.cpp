#include "data/formats/collector.h"

#include <utility>
#include "core/error.h"

namespace boxwright {

Size stated_size(double width, double height) {
  const auto side = [](double value) { return static_cast<int>(std::clamp(value, 0.0, 1e9)); };
  return {side(width), side(height)};
}

void Collector::find_listed(Image& image, const std::string& file, const std::string& split) const {
  problems_.attempt(kMissingImage, image.file, [&] {
    const auto found = finder_.find(image.file, file, split);
    if (!found) {
      throw InputError("{}: the image '{}' is nowhere in {}. Put it there, or remove its entry.",
                       tree_.path_of(file), image.file, tree_.root);
    }
    image.file = tree_.path_of(*found);
  });
}

void Collector::find_namesake(Image& image, const std::string& file) const {
  const std::string split = split_of_path(folder_of(file));
  const std::string extension = fs::path(image.file).extension().string();
  const std::string own_name =
      formatted("{}{}", stem_of(file), extension.empty() ? ".jpg" : extension);
  const std::string stated = std::exchange(image.file, tree_.path_of(file));
  problems_.attempt(kMissingImage, image.file, [&] {
    auto found = finder_.find(own_name, file, split);
    if (!found && !stated.empty()) found = finder_.find(stated, file, split);
    if (!found) {
      throw InputError("{}: its image is nowhere in {}. Put it there, or remove this file.",
                       image.file, tree_.root);
    }
    image.file = tree_.path_of(*found);
  });
}

void Collector::add(Annotation annotation, const std::string& split) {
  for (size_t i = 0; const std::string& name : annotation.names)
    annotation.image.objects[i++].label = classes.label_of(name);
  for (const Object& object : annotation.image.objects)
    dataset.has_outlines |= object.outline != nullptr;
  dataset.splits[split].push_back(std::move(annotation.image));
}

Dataset Collector::finish() {
  classes.finish(dataset);
  return std::move(dataset);
}

}  // namespace boxwright
