#pragma once

#include "models/layers.h"
#include "models/regions/sampling.h"
#include "ops/rows.h"

namespace boxwright {

struct RegionOptions {
  bool has_hidden_layers = true;  // Or else the backbone's last stage does their work.
  int side = 7;
  int pool = 1;
  int width = 1024;
  std::vector<double> match_ious{0.5};
  bool box_by_class = true;
  Sampling sampling{512, 0.25};
  BoxCoder coder{10, 5};
  double class_weight = 1;
  BoxLoss box = kRegionBoxLoss;

  void describe(Schema& schema);
};

// Gives each region a class and a better box. In Cai and Vasconcelos's "Cascade R-CNN" there are
// several, and each starts from the boxes of the one before.
class BoxStage {
 public:
  struct Answers {
    at::Tensor logits;  // [B, R, 1 + C], with the background first.
    at::Tensor codes;   // [B, R, 1 or C, 4]
  };

  // `index` counts from 0.
  BoxStage(const Scope& scope, const RegionOptions& options, size_t index, int64_t inputs,
           int64_t classes);

  // From the features [K, inputs] of some regions.
  Answers operator()(at::Tensor features, const ops::Rows& rows) const;
  // [B, R, 1 or C, 4], from regions [B, R, 4].
  at::Tensor boxes(const Answers& answers, const at::Tensor& regions) const;

  at::Tensor match(const at::Tensor& regions, const at::Tensor& is_real,
                   const ops::LabelledBoxes& objects, const at::Tensor& ignored) const;
  // Of the classes, and of the boxes.
  std::pair<at::Tensor, at::Tensor> loss(const Answers& answers, const at::Tensor& regions,
                                         const at::Tensor& matches,
                                         const ops::LabelledBoxes& objects) const;

 private:
  double match_iou_;
  BoxCoder coder_;
  BoxLoss box_loss_;
  double weight_;
  double class_weight_;
  bool box_by_class_;
  std::vector<std::pair<at::Tensor, at::Tensor>> hidden_;  // Weights and biases.
  Linear classes_;
  Linear boxes_;
};

}  // namespace boxwright
