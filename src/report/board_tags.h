#pragma once

#include "engine/options.h"

namespace boxwright {

// What TensorBoard calls each thing: our own names, or the TensorFlow Object Detection API's.
class BoardTags {
 public:
  explicit BoardTags(const RunOptions& options);

  bool are_apis() const { return are_apis_; }
  // Empty for the total.
  std::string of_loss(const std::string& name, bool is_of_training) const;
  // Such as "AP50" or "mask AP50".
  std::string of_figure(const std::string& name) const;
  std::string of_class(const std::string& figure, const std::string& name) const;

 private:
  bool are_apis_;
  std::map<std::string, std::string> losses_;
};

}  // namespace boxwright
