#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>

namespace boxwright {

// An XML file that can name the line of any of its elements. Letter case does not count in names.
class XmlFile {
 public:
  explicit XmlFile(const std::string& file);

  const pugi::xml_document& document() const { return document_; }
  std::string place(pugi::xml_node node) const { return place(node.offset_debug()); }

  // These take a child element's text or an attribute, and throw if there is neither.
  std::string_view text(pugi::xml_node parent, std::string_view name) const;
  double number(pugi::xml_node parent, std::string_view name) const;
  // 0 if it is missing or no number.
  static double number_or_zero(pugi::xml_node parent, std::string_view name);

 private:
  std::string place(ptrdiff_t offset) const;

  std::string file_;
  std::string text_;
  pugi::xml_document document_;
};

pugi::xml_node child_named(pugi::xml_node parent, std::string_view name);
// Empty if there is no such child element or attribute.
std::string_view value_named(pugi::xml_node parent, std::string_view name);

// Whether the file's first lines open an element of that name.
bool starts_with_element(const std::string& file, std::string_view name);

}  // namespace boxwright
