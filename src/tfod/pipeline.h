#pragma once

#include <map>
#include <memory>
#include <set>

#include "config/settings.h"

namespace google::protobuf {
class Message;
}

namespace boxwright::tfod {

class Pipeline;

// A message of a pipeline. It notes which fields are read, so that none can be passed over unseen.
class Node {
 public:
  // A field's name may be a dotted path, in which * is whichever kind is chosen.
  Node operator[](std::string_view name) const;
  std::vector<Node> all(std::string_view name) const;
  // Which of its alternatives it has. Throws if none.
  std::string kind() const;
  bool has_kind() const;
  bool has(std::string_view name) const;

  // The default, if it is not set. An enumerator is its name, and a list has a line for each.
  std::string text(std::string_view name) const;
  double number(std::string_view name) const;
  bool flag(std::string_view name) const { return text(name) == "true"; }
  std::vector<double> numbers(std::string_view name) const;

  // For fields, and all that is in them, that have no effect here.
  void pass_over(std::initializer_list<std::string_view> names) const;
  // Such as "pipeline.config:12".
  std::string origin(std::string_view name) const;
  [[noreturn]] void refuse(std::string_view name, std::string_view remedy) const;
  void require(std::string_view name, std::string_view value) const;

  const std::string& path() const { return path_; }

 private:
  friend class Pipeline;
  Node(const Pipeline& pipeline, const google::protobuf::Message& message, std::string path)
      : pipeline_(&pipeline), message_(&message), path_(std::move(path)) {}

  std::string path_of(std::string_view name) const;
  void add_unread(std::string& problems) const;

  const Pipeline* pipeline_;
  const google::protobuf::Message* message_;
  std::string path_;
};

// A pipeline.config, which knows where each of its fields was set.
class Pipeline {
 public:
  explicit Pipeline(fs::path config_file);
  Pipeline(const Pipeline& other);
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  // As the API does: single values are replaced, and lists grow.
  void merge(const std::string& text, const std::string& source);
  // The key is a dotted path. A number in it picks from a list; without one, it means all.
  void set(const Setting& setting);

  Node root() const;
  // Throws, listing them, if fields that were not read differ from their defaults.
  void refuse_unread() const;
  std::string text() const;

  fs::path file;

 private:
  friend class Node;

  std::unique_ptr<google::protobuf::Message> message_;
  std::map<std::string, std::string> origins_;
  mutable std::set<std::string> read_;
  mutable std::set<std::string> passed_over_;
};

}  // namespace boxwright::tfod
