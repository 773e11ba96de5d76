#pragma once

#include "core/format.h"
#include "models/backbones/backbone.h"
#include "tfod/pipeline.h"

namespace boxwright::tfod {

// The ordinary options that a pipeline comes to, as they are gathered.
class Translation {
 public:
  // Without TensorFlow's layout, the backbone is left as other libraries' weights need it.
  Translation(const Pipeline& pipeline, bool has_tensorflows_layout)
      : root(pipeline.root()), is_tensorflows(has_tensorflows_layout) {}

  // A message about the option will point to the field.
  template <class Value>
  void set(const std::string& key, const Value& value, const Node& node,
           std::string_view field = "") {
    settings.push_back({key, formatted("{}", value), node.origin(field)});
  }
  void copy(const std::string& key, const Node& node, std::string_view field) {
    set(key, node.text(field), node, field);
  }
  // Adds an item to a list.
  void add(const std::string& key, const std::string& item, const Node& node);

  Node root;
  bool is_tensorflows;
  Settings settings;
};

// What the API gives a backbone that a config's hyperparameters do not reach.
struct Extractor {
  std::string backbone;
  std::array<double, 3> mean{127.5, 127.5, 127.5};
  std::array<double, 3> deviation{127.5, 127.5, 127.5};
  double norm_epsilon = 1e-3;
  double norm_decay = 0.9997;
  double l2 = 4e-5;
};

// From a backbone's part of a type's name, such as "mobilenet_v2". Refuses any other.
Extractor extractor_named(const std::string& name, const Node& node);

// The steps that families share. `layers` is a message of hyperparameters.
void translate_backbone(Translation& out, const std::string& family, const Extractor& extractor,
                        const Node& node, const std::optional<Node>& layers = {});
void translate_resizer(Translation& out, const Node& model, std::array<double, 3> padding = {});
// How the weights whose names match start, and how they are penalised.
void translate_weights(Translation& out, const Node& layers, const std::string& pattern);
// For the layers that the API does not pass its hyperparameters on to. The first match counts.
void leave_to_keras(Translation& out, const Node& layers, const std::string& pattern);
void add_penalty(Translation& out, const Node& node, const std::string& pattern, double weight);
// Of the layers outside the backbone.
void translate_norm(Translation& out, const Node& layers);
// The message of its normalisation, which must have a scale and a centre.
Node norm_of(const Node& layers);
std::string activation_of(const Node& layers);
void translate_anchors(Translation& out, const Node& generator, const std::string& group,
                       int first_level, int last_level);
void translate_pyramid(Translation& out, const Node& extractor, bool is_separable);
void translate_suppression(Translation& out, const Node& processing, std::string_view converter);
void refuse_dropout(const Node& predictor);

void translate_ssd(Translation& out, const Node& model);
void translate_faster_rcnn(Translation& out, const Node& model);
void translate_center_net(Translation& out, const Node& model);
void translate_augmentation(Translation& out);
void translate_training(Translation& out);

}  // namespace boxwright::tfod
