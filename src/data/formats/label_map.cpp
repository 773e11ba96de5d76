#include "data/formats/label_map.h"

#include <google/protobuf/text_format.h>
#include <tensorflow.pb.h>

#include <algorithm>
#include <tuple>

#include "core/error.h"
#include "data/classes.h"
#include "data/formats/text_proto.h"

namespace boxwright {
using google::protobuf::TextFormat;

std::vector<Class> read_label_map(const fs::path& file) {
  FirstError error;
  TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);  // Keypoints, ancestors and counts.
  parser.SetRecursionLimit(16);
  tf::LabelMap map;
  if (!parser.ParseFromString(read_text(file), &map))
    throw InputError("{}:{}: {} Write each class as item {{ id: 1 name: \"cat\" }}.", file,
                     error.line, error.text);
  std::vector<Class> classes;
  for (const tf::LabelMap::Item& item : map.item()) {
    const Class one{class_name(item.display_name().empty() ? item.name() : item.display_name()),
                    item.id()};
    if (one.id == 0 && one.name == "background") continue;
    if (one.name.empty() || !item.has_id())
      throw InputError("{}: an item lacks its id or its name. Add it.", file);
    if (std::ranges::count(classes, one.id, &Class::id) +
            std::ranges::count(classes, one.name, &Class::name) >
        0)
      throw InputError("{}: the id {} or the name '{}' is there twice. Remove one.", file, one.id,
                       one.name);
    classes.push_back(one);
  }
  if (classes.empty()) throw InputError("{} has no item. Is it a label map?", file);
  return classes;
}

std::string to_label_map(const std::vector<Class>& classes) {
  tf::LabelMap map;
  for (const Class& one : classes) {
    tf::LabelMap::Item& item = *map.add_item();
    item.set_name(one.name);
    item.set_id(one.id);
  }
  std::string text;
  TextFormat::Printer printer;
  printer.SetUseUtf8StringEscaping(true);
  std::ignore = printer.PrintToString(map, &text);  // Printing to memory cannot fail.
  return text;
}

}  // namespace boxwright
