// The parsers that are our own, on seeded damage to good input. Each must give a result or a
// refusal.

#include "core/json.h"
#include "data/formats/csv_rows.h"
#include "data/formats/json_pieces.h"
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
      for (const auto& [name, images] : Source({folder}).with_outlines().read().splits) {
        for (const Image& image : images) {
          for (const Object& object : image.objects) {
            EXPECT_LE(object.box.area(), box_of(image.size).area() + 1e-3) << file << round;
            const double covered = object.outline ? object.outline->mask(image.size).area() : 0;
            EXPECT_LE(covered, box_of(image.size).area()) << file << round;
          }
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
  generate_scenes(folder / "scenes", 1, /*seed=*/0, /*as_outlines=*/true);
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
            R"(<annotations><image name="00000.jpg"><polygon label="a" points="1,2;30,4;5,60"/><mask label="a" rle="1, 3, 2" left="3" top="4" width="3" height="2"/></image></annotations>)"},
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
    const auto lengths =
        decompress_lengths(damaged("f`0h0h00000000000000000000Zm1", Random(round)));
    const auto mask = Mask::from_lengths({64, 48}, lengths.value_or(std::vector<int64_t>()));
    EXPECT_LE(mask.value_or(Mask()).area(), mask.value_or(Mask()).bounds().area());
  }
}

TEST(JsonPieces, AddUpToTheWholeWhereverTheyAreCut) {
  const TemporaryFolder folder;
  const std::string text =
      R"({"x": {"y": [1, 2]}, "a\\": [{"b": "],\"[{"}, [1, 2], 3, "\\"] ,"z":"[", "c"
  : [ {}, {"d": [[4, 5], 6]}, 7 ]})";
  write_file(folder / "a.json", text);
  size_t most_pieces = 0;
  for (size_t bytes = 3; bytes < text.size(); ++bytes) {
    JsonPieces pieces(folder / "a.json", bytes);
    Json whole;
    size_t count = 0;
    while (const std::optional<JsonPiece> piece = pieces.next()) {
      most_pieces = std::max(most_pieces, ++count);
      const Json part = Json::parse(piece->text);
      for (const auto& [key, value] : part.items()) {
        if (whole.contains(key)) {
          whole[key].insert(whole[key].end(), value.begin(), value.end());
        } else {
          whole[key] = value;
        }
      }
    }
    EXPECT_EQ(whole, Json::parse(text)) << bytes;
  }
  EXPECT_GT(most_pieces, 4);
}

TEST(CsvRows, FollowQuotesAcrossLines) {
  CsvRows rows("a, \"b,\"\"c\"\"\nd\" ,e\r\n\r\n,,\nf", ',');
  EXPECT_EQ(rows.next().value_or(CsvRow()).cells,
            (std::vector<std::string>{"a", "b,\"c\"\nd", "e"}));
  EXPECT_EQ(rows.next().value_or(CsvRow()).line, 5);
  EXPECT_FALSE(rows.next());
}

}  // namespace
}  // namespace boxwright
