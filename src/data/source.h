#pragma once

#include "config/schema.h"
#include "data/formats/format.h"

namespace boxwright {

struct DataOptions {
  enum class Crowds : uint8_t { ignore, train };

  std::string path;  // A line for each data set.
  std::string val;
  std::string format = "auto";
  std::string label_map;
  std::vector<std::string> rename;
  std::vector<std::string> drop;
  Crowds crowds = Crowds::ignore;
  double holdout = 0.2;
  int cache_mb = 2048;
  bool has_splits = true;
  int val_every = 1;

  void describe(Schema& schema);
  // The same treatment, for the separate validation set.
  DataOptions for_val() const;
};

// DATA arguments whose formats are known, but which have not been read yet.
class Source {
 public:
  enum class Use : uint8_t { with_images, labels_only };

  explicit Source(DataOptions options, Use use = Use::with_images);

  Task task() const { return parts_[0].format->task; }
  // Makes `read` give outlines too, which can take several times as long.
  Source& with_outlines();

  // The separate validation set, to be read in the same way.
  Source for_val() const;

  // Merges them by class name. Throws if anything is wrong that cannot be put right.
  // With labels only, a COCO file is taken as written, and its images need not exist.
  Dataset read() const;
  // Goes on past what is wrong, where it can.
  Dataset read(Problems& problems) const;

 private:
  struct Part {
    std::string path;
    Location location;
    const Format* format = nullptr;
    std::vector<std::string> passed_over;  // Names of other formats that are there too.

    void choose_format(const std::string& wanted);
    Dataset read(Problems& problems) const;
  };

  DataOptions options_;
  std::vector<Part> parts_;
};

}  // namespace boxwright
