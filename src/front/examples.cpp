#include "front/examples.h"

#include <map>
#include <vector>

namespace boxwright::cli {

std::string examples_of(const std::string& command) {
  static const std::map<std::string, std::vector<std::string>> examples{
      {"train",
       {"train pets/ --out runs/first", "train pets/ --out runs/quick --time 10m",
        "train pets/ --out runs/d0 --model efficientdet_d0 augment.mosaic=0.5",
        "train --config pipeline.config --out runs/ported"}},
      {"eval",
       {"eval runs/first", "eval runs/first runs/quick --split test",
        "eval --truth instances.json --detections results.json --json"}},
      {"predict",
       {"predict runs/first photos/ --out drawn/", "predict runs/first clip.mp4 --json",
        "predict runs/first unlabelled/ --out drafts/ --to coco"}},
      {"export",
       {"export runs/first --out model.onnx", "export runs/first --out small.onnx --int8"}},
      {"check", {"data check pets/", "data check pets.zip --rename kitten=cat --json"}},
      {"convert", {"data convert pets/ --to yolo --out pets_yolo/"}},
      {"generate", {"data generate --out shapes/ --images 100"}},
      {"config", {"config --model efficientdet_d0 > mine.yaml", "config --describe"}},
      {"models", {"models | grep mobilenet"}},
      {"bench", {"bench --model gfl_mobilenetv2 --batch 8 --size 320 --profile"}},
      {"completion", {"completion >> ~/.bashrc"}},
  };
  std::string text = "EXAMPLES:";
  for (const std::string& line : examples.at(command)) text += "\n  boxwright " + line;
  return text;
}

}  // namespace boxwright::cli
