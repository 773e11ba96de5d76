#include "report/predictions.h"

#include "core/format.h"
#include "core/text.h"
#include "data/writers/coco_records.h"
#include "printing/json.h"
#include "report/drawing.h"

namespace boxwright {

Findings::Findings(const Prediction& prediction, Task model_task,
                   std::span<const Class> model_classes, double threshold)
    : task(model_task), classes(model_classes), items(prediction.detections) {
  constexpr size_t kLikeliestClasses = 5;
  if (task == Task::classification) {
    for (int label = 0; const float probability : prediction.probabilities)
      items.push_back({{}, probability, label++});
    std::ranges::stable_sort(items, std::greater(), &Detection::score);
    items.resize(std::min(items.size(), kLikeliestClasses));
  }
  std::erase_if(items, [threshold](const Detection& item) { return item.score < threshold; });
}

std::string Findings::as_json_line(const Subject& subject) const {
  Json list = Json::array();
  for (const Detection& item : items) {
    list.push_back({{"class", classes[item.label].name}, {"score", rounded(item.score, 6)}});
    if (task == Task::classification) continue;
    for (const double edge : {item.box.x, item.box.y, item.box.right(), item.box.bottom()}) {
      list.back()["box"].push_back(rounded(edge, 2));
    }
    if (item.has_mask()) list.back()["mask"] = coco_runs(item.mask);
  }
  Json line{{"image", subject.file}};
  if (subject.frame) line["frame"] = *subject.frame;
  line.update({{"width", subject.size.width},
               {"height", subject.size.height},
               {task == Task::detection ? "detections" : "classes", list}});
  return to_line(line);
}

std::string Findings::as_text_line(const Subject& subject) const {
  std::vector<std::string> parts;
  if (task == Task::classification) {
    for (const Detection& item : items)
      parts.push_back(formatted("{} {:.2f}", classes[item.label].name, item.score));
  } else {
    std::map<int, int> counts;
    for (const Detection& item : items) ++counts[item.label];
    for (const auto& [label, count] : counts)
      parts.push_back(formatted("{} {}", count, classes[label].name));
  }
  const std::string frame = subject.frame ? formatted(", frame {}", *subject.frame) : "";
  return printable(
      formatted("{}{}: {}\n", subject.file, frame, parts.empty() ? "nothing" : join(parts)));
}

void Findings::draw_on(cv::Mat& image) const {
  std::vector<Mark> marks;
  for (const Detection& item : items) {
    marks.push_back({item.box,
                     formatted("{} {:.2f}", printable(classes[item.label].name), item.score),
                     colour_of(item.label), /*shows_caption=*/true, item.mask});
    if (task == Task::classification) break;
  }
  draw_marks(image, marks);
}

}  // namespace boxwright
