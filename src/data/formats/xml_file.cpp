#include "data/formats/xml_file.h"

#include <algorithm>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"

namespace boxwright {

pugi::xml_node child_named(pugi::xml_node parent, std::string_view name) {
  return parent.find_child([&](pugi::xml_node child) { return lowercase(child.name()) == name; });
}

std::string_view value_named(pugi::xml_node parent, std::string_view name) {
  const pugi::xml_attribute attribute =
      parent.find_attribute([&](pugi::xml_attribute one) { return lowercase(one.name()) == name; });
  return trim(attribute.empty() ? child_named(parent, name).text().get() : attribute.value());
}

bool starts_with_element(const std::string& file, std::string_view name) {
  std::string start = lowercase(read_file(file, 1024));
  std::erase(start, '\0');  // UTF-16.
  return std::ranges::any_of(std::string_view("> \t\r\n"), [&](char end) {
    return start.find(formatted("<{}{}", name, end)) != std::string::npos;
  });
}

XmlFile::XmlFile(const std::string& file) : file_(file), text_(read_file(file)) {
  const pugi::xml_parse_result result = document_.load_buffer(text_.data(), text_.size());
  if (!result) {
    throw InputError("{}: not valid XML ({}). Export it again.", place(result.offset),
                     result.description());
  }
}

std::string XmlFile::place(ptrdiff_t offset) const {
  const std::string_view before = std::string_view(text_).substr(0, offset);
  return formatted("{}:{}", file_, std::ranges::count(before, '\n') + 1);
}

std::string_view XmlFile::text(pugi::xml_node parent, std::string_view name) const {
  const std::string_view value = value_named(parent, name);
  if (value.empty()) {
    throw InputError("{}: <{}> has no {}. Add it, or remove the object.", place(parent),
                     parent.name(), name);
  }
  return value;
}

double XmlFile::number(pugi::xml_node parent, std::string_view name) const {
  const auto value = parse_number(text(parent, name));
  if (!value) {
    const pugi::xml_node child = child_named(parent, name);
    throw InputError("{}: {} is '{}'. Write a number, such as 12.5.",
                     place(child.empty() ? parent : child), name, text(parent, name));
  }
  return *value;
}

double XmlFile::number_or_zero(pugi::xml_node parent, std::string_view name) {
  return parse_number(value_named(parent, name)).value_or(0);
}

}  // namespace boxwright
