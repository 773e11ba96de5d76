// The parsers that are our own, on seeded damage to good input. Each must give a result or a
// refusal.

#include "data/formats/csv_rows.h"
#include "data/formats/shapes.h"
#include "data/image_header.h"
#include "data/scenes.h"
#include "data/source.h"
#include "data/writers/convert.h"
#include "support.h"

#include "core/random.h"

namespace boxwright {
namespace {

std::string damaged(std::string bytes, Random random) {
  constexpr std::string_view kTelling = "\"<>{}[],;:-.e9 \n";
  for (size_t edits = 1 + random.below(4); edits > 0 && !bytes.empty(); --edits) {
    const size_t at = random.below(bytes.size());
    const size_t kind = random.below(4);
    if (kind == 0) bytes[at] = static_cast<char>(random.bits());
    if (kind == 1) bytes.insert(at, 1, kTelling[random.below(kTelling.size())]);
    if (kind == 2) bytes.erase(at, 1 + random.below(8));
    if (kind == 3) bytes.insert(at, bytes.substr(random.below(bytes.size()), 20));
  }
  return bytes;
}

// Returns how many of the damaged files were refused.
int refusals_among_damaged(const fs::path& folder, const fs::path& file, int rounds) {
  const std::string whole = read_file(folder / file);
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    write_file(folder / file, damaged(whole, Random(round)));
    try {
      for (const auto& [name, images] : Source({folder}).read().splits) {
        for (const Image& image : images) {
          for (const Object& object : image.objects)
            EXPECT_LE(object.box.area(), box_of(image.size).area() + 1e-3) << file << round;
        }
      }
    } catch (const InputError&) {
      ++refused;
    }
  }
  return refused;
}

TEST(Parsers, ReadOrRefuseDamagedAnnotations) {
  constexpr int kRounds = 400;
  const TemporaryFolder folder;
  generate_scenes(folder / "scenes", 1, /*seed=*/0);
  const Dataset scenes = Source({folder / "scenes"}).read();
  for (const auto& [format, file] : std::to_array<std::pair<const char*, const char*>>(
           {{"coco", "annotations/instances_val.json"},
            {"voc", "Annotations/00000.xml"},
            {"yolo", "labels/val/00000.txt"},
            {"yolo", "data.yaml"},
            {"tfrecord", "val.record-00000-of-00001"},
            {"tfrecord", "label_map.pbtxt"}})) {
    fs::remove_all(folder / "set");
    convert(scenes, Writer::named(format), folder / "set");
    EXPECT_GT(refusals_among_damaged(folder / "set", file, kRounds), 0) << file;
  }
  for (
      const auto& [file, text] : std::to_array<std::pair<const char*, const char*>>(
          {{"a.csv", "file,class,xmin,ymin,xmax,ymax\n\"00000.jpg\",cat,1,2,30,40\n"},
           {"a.xml",
            R"(<annotations><image name="00000.jpg"><polygon label="a" points="1,2;30,4;5,60"/></image></annotations>)"},
           {"00000.json",
            R"({"shapes":[{"label":"a","shape_type":"circle","points":[[20,20],[25,29]]}]})"}})) {
    const fs::path set = folder / "scenes/val/images";
    write_file(set / file, text);
    EXPECT_GT(refusals_among_damaged(set, file, kRounds), 0) << file;
    fs::remove(set / file);
  }
}

TEST(Parsers, GiveOnlySensibleHeadersAndRuns) {
  const std::string jpeg = encode_image(".jpg", cv::Mat(8, 8, CV_8UC3, cv::Scalar::all(9)));
  for (int round = 0; round < 20000; ++round) {
    const auto header = parse_image_header(damaged(jpeg.substr(0, 200), Random(round)));
    EXPECT_TRUE(!header || !box_of(header->upright()).empty());
    const auto runs = decompress_runs(damaged("f`0h0h00000000000000000000Zm1", Random(round)));
    EXPECT_GE(bounds_of_runs(runs.value_or(std::vector<int64_t>()), 48).area(), 0);
  }
}

TEST(CsvRows, FollowQuotesAcrossLines) {
  CsvRows rows("a, \"b,\"\"c\"\"\nd\" ,e\r\n\r\n,,\nf", ',');
  EXPECT_EQ(rows.next().value_or(CsvRow()).cells,
            (std::vector<std::string>{"a", "b,\"c\"\nd", "e"}));
  EXPECT_EQ(rows.next().value_or(CsvRow()).line, 5);
  EXPECT_FALSE(rows.next());
}

TEST(Shapes, ARunThatWrapsSpansTheWholeHeight) {
  EXPECT_EQ(bounds_of_runs(std::array<int64_t, 3>{12, 3, 85}, 10), (Box{1, 2, 1, 3}));
  EXPECT_EQ(bounds_of_runs(std::array<int64_t, 3>{18, 3, 79}, 10), (Box{1, 0, 2, 10}));
  EXPECT_NEAR(bounds_of_ellipse({0, 0, 8, 6}, 45).width, std::sqrt(50), 1e-9);
}

}  // namespace
}  // namespace boxwright
