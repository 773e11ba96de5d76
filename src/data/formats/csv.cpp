// A table with a row for each object, whose columns are found by their names.

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "data/formats/collector.h"
#include "data/formats/csv_rows.h"

namespace boxwright {
namespace {

enum Column : uint8_t {
  kFile,
  kClass,
  kSplit,
  kLeft,
  kTop,
  kRight,
  kBottom,
  kCentreX,
  kCentreY,
  kBoxWidth,
  kBoxHeight,
  kWidth,
  kHeight,
  kColumns
};

// For each column, in lower case and without punctuation, the likeliest first.
constexpr std::array<std::string_view, kColumns> kNames{
    "filename imagename imagepath filepath imagefile path file image img imageid frame",
    "class classname label labelname category categoryname classid categoryid name type",
    "split subset set",
    "xmin x1 left bboxx xtl",
    "ymin y1 top bboxy ytl",
    "xmax x2 right xbr",
    "ymax y2 bottom ybr",
    "xcenter xcentre centerx centrex cx",
    "ycenter ycentre centery centrey cy",
    "bboxwidth boxwidth bboxw boxw w",
    "bboxheight boxheight bboxh boxh h",
    "imagewidth imgwidth width",
    "imageheight imgheight height"};

struct Header {
  std::array<std::optional<size_t>, kColumns> at;
  std::vector<std::string> names;

  explicit Header(const std::vector<std::string>& cells) : names(cells) {
    std::vector<std::string> plain;
    for (const std::string& cell : cells)
      std::erase_if(plain.emplace_back(lowercase(cell)),
                    [](unsigned char c) { return std::isalnum(c) == 0; });
    for (size_t column = 0; column < kColumns; ++column) {
      for (const std::string_view name : split(kNames[column], " ")) {
        const auto found = std::ranges::find(plain, name);
        if (!at[column] && found != plain.end()) at[column] = found - plain.begin();
      }
    }
    // Beside corners, or before the box, `width` is the image's.
    if (!at[kRight] && !at[kBoxWidth] && at[kWidth] > std::max(at[kLeft], at[kCentreX]) &&
        plain[at[kWidth].value_or(0)] == "width") {
      std::swap(at[kBoxWidth], at[kWidth]);
      std::swap(at[kBoxHeight], at[kHeight]);
    }
    std::vector<size_t> others;
    for (size_t i = 0; i < plain.size(); ++i) {
      if (!plain[i].empty() && std::ranges::count(at, i) == 0) others.push_back(i);
    }
    const auto names_a_kind = [&](size_t i) {
      return std::ranges::any_of(
          std::array{"type", "kind", "class", "label", "species", "object", "tag"},
          [&](const char* word) { return plain[i].find(word) != std::string::npos; });
    };
    if (!at[kClass] && others.size() == 1 && names_a_kind(others[0])) at[kClass] = others[0];
    // With a third point, x2 and y2 are no opposite corner.
    if (std::ranges::count(plain, "x3") > 0) at[kRight].reset();
  }

  bool has(std::initializer_list<Column> all) const {
    return std::ranges::all_of(all, [&](Column column) { return at[column].has_value(); });
  }

  bool is_whole() const {
    const bool has_a_point = has({kLeft, kTop}) || has({kCentreX, kCentreY});
    return has({kFile, kClass}) &&
           (has({kLeft, kTop, kRight, kBottom}) || (has_a_point && has({kBoxWidth, kBoxHeight})));
  }
};

// The separator is the one with which a row near the top names the columns.
std::optional<std::pair<Header, CsvRows>> find_header(std::string_view text) {
  constexpr int kMostTitleRows = 20;
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvRows rows(text, separator);
    for (int i = 0; i < kMostTitleRows; ++i) {
      const std::optional<CsvRow> row = rows.next();
      if (!row) break;
      if (Header header(row->cells); header.is_whole()) return std::pair(std::move(header), rows);
    }
  }
  return std::nullopt;
}

struct Row {
  const Header& header;
  const CsvRow& row;
  std::string place;

  std::string text(Column column) const {
    const size_t index = header.at[column].value_or(row.cells.size());
    return index < row.cells.size() ? row.cells[index] : "";
  }

  double number(Column column) const {
    std::string digits = text(column);
    const size_t comma = digits.find(',');
    // 1,234 could be a thousand or one. 0,123 and 12,5 cannot.
    const bool could_group =
        comma != std::string::npos && comma + 4 == digits.size() && !digits.starts_with("0,");
    if (!could_group) std::ranges::replace(digits, ',', '.');
    if (const auto value = parse_number(digits)) return *value;
    throw InputError("{}: {} is '{}'. Write a plain number, such as 1234.5.", place,
                     header.names[header.at[column].value_or(0)], text(column));
  }

  bool has_object() const {
    return std::ranges::any_of(std::array{kClass, kLeft, kTop, kRight, kBottom, kCentreX, kCentreY},
                               [&](Column column) { return !text(column).empty(); });
  }

  Box box() const {
    if (header.has({kLeft, kTop, kRight, kBottom})) {
      return bounds_of(std::array{number(kLeft), number(kTop), number(kRight), number(kBottom)});
    }
    const double width = number(kBoxWidth);
    const double height = number(kBoxHeight);
    if (header.has({kLeft, kTop})) return {number(kLeft), number(kTop), width, height};
    return {number(kCentreX) - width / 2, number(kCentreY) - height / 2, width, height};
  }

  void add_to(std::map<std::pair<std::string, std::string>, Annotation>& images,
              const std::string& file) const {
    if (row.has_open_quote) throw InputError("{}: a quote is never closed. Close it.", place);
    const bool is_too_long =
        std::any_of(row.cells.begin() + std::min(std::ssize(row.cells), std::ssize(header.names)),
                    row.cells.end(), std::not_fn(&std::string::empty));
    if (is_too_long)
      throw InputError("{}: there are more cells than columns. Quote any that holds the separator.",
                       place);
    if (text(kFile).empty() || (has_object() && text(kClass).empty()))
      throw InputError("{}: the row needs an image's name and a class. Add them, or remove it.",
                       place);
    const char* named = split_of_word(text(kSplit));
    Annotation& annotation = images[{named != nullptr ? named : split_of_path(file), text(kFile)}];
    annotation.image.file = text(kFile);
    if (!text(kWidth).empty() && !text(kHeight).empty())
      annotation.image.size = stated_size(number(kWidth), number(kHeight));
    if (has_object()) annotation.add(text(kClass), box());
  }
};

void read_table(const FileTree& tree, const std::string& file, Collector& collector,
                Problems& problems) {
  const std::string path = tree.path_of(file);
  const std::string text = read_text(path);
  auto table = find_header(text);
  if (!table) {
    throw InputError(
        "{}: no row names the columns of an image, a class and a box. Name them like filename, "
        "class, xmin, ymin, xmax, ymax.",
        path);
  }
  auto& [header, rows] = *table;
  std::map<std::pair<std::string, std::string>, Annotation> images;  // By split and name.
  while (const std::optional<CsvRow> row = rows.next()) {
    if (row->cells == header.names) continue;  // Where files were joined.
    problems.attempt(kBadAnnotation, path, [&] {
      Row{table->first, *row, formatted("{}:{}", path, row->line)}.add_to(images, file);
    });
  }
  for (auto& [key, annotation] : images) {
    collector.find_listed(annotation.image, file, key.first);
    collector.add(std::move(annotation), key.first);
  }
}

// A file that was named counts whatever it holds, so that its error can say what it lacks.
std::vector<std::string> csv_files(const Location& location) {
  std::vector<std::string> files = location.annotations({".csv", ".tsv"});
  std::erase_if(files, [&](const std::string& file) {
    std::string start = read_file(location.tree.path_of(file), 8192);
    std::erase(start, '\0');  // UTF-16.
    return !location.annotation && !find_header(start);
  });
  return files;
}

Dataset read(const Location& location, Problems& problems) {
  Collector collector(location, problems);
  for (const std::string& file : csv_files(location))
    read_table(location.tree, file, collector, problems);
  return collector.finish();
}

bool recognises(const Location& location) { return !csv_files(location).empty(); }

}  // namespace

const Format kCsvFormat{"csv", "CSV", Task::detection, recognises, read};

}  // namespace boxwright
