#include "core/format.h"
#include "core/text.h"
#include "weights/foreign.h"

namespace boxwright {

std::vector<Class> numbered_classes(int64_t first, int64_t count) {
  // By id, from 0. A dash is an id that COCO does not use.
  const std::vector<std::string_view> names = split(
      "-,person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire "
      "hydrant,-,stop sign,parking "
      "meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,-,backpack,umbrella,-,-"
      ",handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball "
      "glove,skateboard,surfboard,tennis racket,bottle,-,wine "
      "glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot "
      "dog,pizza,donut,cake,chair,couch,potted plant,bed,-,dining "
      "table,-,-,toilet,-,tv,laptop,mouse,remote,keyboard,cell "
      "phone,microwave,oven,toaster,sink,refrigerator,-,book,clock,vase,scissors,teddy bear,hair "
      "drier,toothbrush",
      ",");
  const bool is_coco = first + count == std::ssize(names);
  std::vector<Class> classes;
  for (int64_t id = first; id < first + count; ++id)
    classes.push_back(
        {is_coco && names[id] != "-" ? std::string(names[id]) : formatted("class {}", id), id});
  return classes;
}

std::vector<Class> coco_classes() {
  constexpr int64_t kLastId = 90;
  std::vector<Class> classes = numbered_classes(1, kLastId);
  std::erase_if(classes, [](const Class& one) { return one.name.starts_with("class "); });
  return classes;
}

}  // namespace boxwright
