#pragma once

#include "data/classes.h"
#include "data/formats/format.h"
#include "data/image_finder.h"
#include "data/outline.h"

namespace boxwright {

// A size that an annotation states, within what an int holds.
Size stated_size(double width, double height);

// An image as an annotation describes it, with its file as written there.
struct Annotation {
  Image image;
  std::vector<std::string> names;  // Of each object's class.

  void add(std::string_view name, const Box& box) {
    names.emplace_back(name);
    image.objects.push_back({box, box.area()});
  }
  void add(std::string_view name, Outline outline) {
    add(name, outline.bounds());
    image.objects.back().outline = std::make_shared<Outline>(std::move(outline));
  }
};

// Gathers annotations into a data set, and finds their images.
class Collector {
 public:
  Collector(const Location& location, Problems& problems)
      : tree_(location.tree), finder_(location.tree), problems_(problems) {}

  // For a file that describes many images. `file` is relative to the tree.
  void find_listed(Image& image, const std::string& file, const std::string& split) const;
  // For a file that is named after its one image. The name inside goes stale with renaming.
  void find_namesake(Image& image, const std::string& file) const;

  void add(Annotation annotation, const std::string& split);
  Dataset finish();

  ClassTable classes;
  Dataset dataset;

 private:
  const FileTree& tree_;
  ImageFinder finder_;
  Problems& problems_;
};

}  // namespace boxwright
