#include "report/board_tags.h"

#include "core/format.h"

namespace boxwright {

BoardTags::BoardTags(const RunOptions& options)
    : are_apis_(options.report.tags == ReportOptions::Tags::tfod),
      losses_{{"", "total_loss"},
              {"regularization", "regularization_loss"},
              {"class", "classification_loss"},
              {"box", "localization_loss"},
              {"mask", "mask_loss"}} {
  const std::string& model = options.model.name;
  if (model.starts_with("centernet")) {
    losses_["class"] = "object_center";
    losses_["box"] = "box";
  } else if (model.find("rcnn") != std::string::npos) {
    for (const char* name : {"class", "box", "mask"}) losses_[name].insert(0, "BoxClassifierLoss/");
    losses_["proposal_class"] = "RPNLoss/objectness_loss";
    losses_["proposal_box"] = "RPNLoss/localization_loss";
  }
}

std::string BoardTags::of_loss(const std::string& name, bool is_of_training) const {
  if (are_apis_) return "Loss/" + (losses_.contains(name) ? losses_.at(name) : name + "_loss");
  return formatted("{}/{}loss", is_of_training ? "train" : "val", name.empty() ? "" : name + '_');
}

std::string BoardTags::of_figure(const std::string& name) const {
  static const std::map<std::string, std::string> coco{{"AP", "Precision/mAP"},
                                                       {"AP50", "Precision/mAP@.50IOU"},
                                                       {"AP75", "Precision/mAP@.75IOU"},
                                                       {"APs", "Precision/mAP (small)"},
                                                       {"APm", "Precision/mAP (medium)"},
                                                       {"APl", "Precision/mAP (large)"},
                                                       {"AR1", "Recall/AR@1"},
                                                       {"AR10", "Recall/AR@10"},
                                                       {"AR100", "Recall/AR@100"},
                                                       {"ARs", "Recall/AR@100 (small)"},
                                                       {"ARm", "Recall/AR@100 (medium)"},
                                                       {"ARl", "Recall/AR@100 (large)"}};
  const auto found = coco.find(name.substr(name.find(' ') + 1));
  if (are_apis_ && found != coco.end())
    return formatted("Detection{}_{}", name.starts_with("mask") ? "Masks" : "Boxes", found->second);
  return are_apis_ && name == "VOC" ? "PascalBoxes_Precision/mAP@0.5IOU" : "val/" + name;
}

std::string BoardTags::of_class(const std::string& figure, const std::string& name) const {
  return are_apis_ ? "DetectionBoxes_PerformanceByCategory/mAP/" + name
                   : formatted("val_{}/{}", figure, name);
}

}  // namespace boxwright
