#pragma once

#include <ATen/ATen.h>

#include <map>
#include <optional>

#include "core/files.h"

namespace boxwright {

// The prefix of the TensorFlow checkpoint that a path stands for, if it stands for one: a prefix
// itself, one of its files, or a folder with checkpoints, of which the latest counts.
std::optional<fs::path> find_tensorflow_checkpoint(const fs::path& path);
// 7 for "ckpt-7".
int64_t number_of_checkpoint(const fs::path& prefix);

// A TensorFlow 2 checkpoint: a graph of objects, some of which are variables.
class Bundle {
 public:
  class Object {
   public:
    // Along a path such as "layers/0/kernel". One that is not there has no children.
    Object operator/(std::string_view path) const;
    Object operator/(size_t index) const { return *this / std::to_string(index); }
    bool exists() const { return index_ < bundle_->nodes_.size(); }
    std::vector<Object> children() const;
    // A variable's value.
    at::Tensor value() const;

   private:
    friend class Bundle;
    Object(const Bundle& bundle, size_t index) : bundle_(&bundle), index_(index) {}

    const Bundle* bundle_;
    size_t index_;
  };

  explicit Bundle(fs::path prefix);

  Object root() const { return {*this, 0}; }

 private:
  struct Node {
    std::map<std::string, size_t, std::less<>> children;
    std::string key;
  };

  std::string bytes_of(const std::string& key) const;

  fs::path prefix_;
  std::map<std::string, std::string> entries_;
  std::vector<Node> nodes_;
};

}  // namespace boxwright
