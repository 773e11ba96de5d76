#include "printing/data_report.h"

#include "core/format.h"
#include "core/text.h"
#include "data/inspection.h"
#include "printing/tables.h"

namespace boxwright {
namespace {

// The square roots of the boxes' areas, in pixels.
Json box_sizes(const Dataset& dataset) {
  std::vector<double> sides;
  for (const auto& [name, images] : dataset.splits) {
    for (const Image& image : images) {
      for (const Object& object : image.objects) {
        if (!object.crowd) sides.push_back(std::sqrt(object.box.area()));
      }
    }
  }
  if (sides.empty()) return nullptr;
  std::ranges::sort(sides);
  const auto at = [&](size_t percent) {
    return rounded(sides[(sides.size() - 1) * percent / 100], 1);
  };
  return {
      {"least", at(0)}, {"p10", at(10)}, {"median", at(50)}, {"p90", at(90)}, {"most", at(100)}};
}

void add_to(Json& total, size_t count) { total = total.get<size_t>() + count; }

std::string format_counts(const Json& report) {
  std::vector<Row> rows{{"class", "id"}, {"(images)", ""}};
  for (const auto& [name, split] : report["splits"].items()) {
    rows[0].push_back(name);
    rows[1].push_back(split["images"].dump());
  }
  rows[0].emplace_back("crowds");
  for (const auto& [name, item] : report["classes"].items()) {
    Row& row = rows.emplace_back(Row{name, item["id"].dump()});
    for (const Json& count : item["splits"]) row.push_back(count.dump());
    row.push_back(item["crowds"].dump());
  }
  return format_table(rows);
}

// A long list of one kind would bury the others.
std::string format_problems(const Json& problems) {
  constexpr size_t kMostOfAKind = 10;
  std::map<std::string, size_t> counts;
  for (const Json& problem : problems) ++counts[problem["kind"]];
  std::string text = problems.empty() ? "\nNo problems.\n" : "";
  std::map<std::string, size_t> shown;
  for (const Json& problem : problems) {
    const std::string kind = problem["kind"];
    const size_t rank = ++shown[kind];
    if (rank == 1)
      text +=
          formatted("\n{} ({}, {}):\n", kind, counts[kind], problem["severity"].get<std::string>());
    if (rank <= kMostOfAKind) text += formatted("  {}\n", problem["message"].get<std::string>());
    if (rank == kMostOfAKind + 1) text += "  --json lists the rest.\n";
  }
  return printable(text);
}

}  // namespace

Json data_report(const Dataset& dataset, std::span<const Problem> problems) {
  Json classes;
  for (const Class& item : dataset.classes)
    classes[item.name] = {{"id", item.id}, {"examples", 0}, {"crowds", 0}};
  Json splits;
  size_t all_images = 0;
  size_t all_objects = 0;
  for (const auto& [name, images] : dataset.splits) {
    size_t objects = 0;
    auto entry = classes.begin();
    for (const auto [examples, crowds] :
         count_classes(dataset.task, images, dataset.classes.size())) {
      Json& item = *entry++;
      add_to(item["examples"], examples);
      add_to(item["crowds"], crowds);
      item["splits"][name] = examples;
      objects += dataset.task == Task::detection ? examples : 0;
    }
    splits[name] = {{"images", images.size()}, {"objects", objects}};
    all_images += images.size();
    all_objects += objects;
  }
  Json listed = Json::array();
  for (const Problem& problem : problems) {
    listed.push_back({{"kind", problem.kind->name},
                      {"severity", problem.kind->is_error() ? "error" : "warning"},
                      {"file", problem.file},
                      {"message", problem.message}});
  }
  return {{"format", dataset.format},
          {"task", name_of(dataset.task)},
          {"images", all_images},
          {"objects", all_objects},
          {"classes", classes},
          {"splits", splits},
          {"box_sizes", box_sizes(dataset)},
          {"problems", listed}};
}

std::string format_data_report(const Json& report) {
  std::string text =
      formatted("{}, for {}: {}", report["format"].get<std::string>(),
                report["task"].get<std::string>(), count_of(report["images"], "image"));
  if (const Json& sizes = report["box_sizes"]; !sizes.is_null()) {
    text += formatted(
        ", {}\nBox sides: {} px at the median; eight in ten from {} to {}; all from {} to {}",
        count_of(report["objects"], "object"), sizes["median"].dump(), sizes["p10"].dump(),
        sizes["p90"].dump(), sizes["least"].dump(), sizes["most"].dump());
  }
  return text + "\n\n" + format_counts(report) + format_problems(report["problems"]);
}

}  // namespace boxwright
