#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"

namespace boxwright::cli {

enum ExitStatus : uint8_t { kSuccess = 0, kFailure = 1, kBadInput = 2 };

// Whether it is key.path=value, and no path.
bool is_override(const std::string& argument);

// Options from a config file, flags and key.path=value arguments, in rising precedence.
struct OptionArguments {
  std::optional<std::string> config;
  Settings flags;
  std::vector<std::string> overrides;
  bool names_pipeline = false;  // By the API's flag, whatever the file is called.
  std::string config_override;

  // The flags, and then the overrides.
  Settings typed() const;
  // Makes `data.path` of the overrides that are paths.
  void take_data_paths();
};

struct TrainArguments {
  OptionArguments options;  // Its overrides may include DATA.
  std::string out;
  bool overwrite = false;
};

struct ConfigArguments {
  OptionArguments options;
  bool as_reference = false;
  std::optional<std::string> out;
  bool overwrite = false;
};

struct EvalArguments {
  OptionArguments options;
  std::vector<std::string> paths;  // Runs, and then perhaps DATA.
  std::optional<std::string> split;
  std::optional<std::string> truth;
  std::string detections;
  std::string iou_type = "bbox";
  bool voc = false;
  bool watch = false;
  double timeout = 3600;
  bool json = false;
};

struct PredictArguments {
  OptionArguments options;
  std::string run;
  std::vector<std::string> inputs;
  std::optional<double> threshold;
  std::optional<std::string> out;
  std::optional<std::string> to;
  std::optional<std::string> results;
  std::optional<std::string> ids;
  bool overwrite = false;
  bool json = false;
};

struct ExportArguments {
  OptionArguments options;
  std::string run;
  std::string out;
  bool raw = false;
  bool fp16 = false;
  bool int8 = false;
  std::optional<std::string> data;
  std::optional<std::string> beside;
  bool overwrite = false;
  std::optional<std::string> folder;  // In place of `out`.
  std::string input_type = "image_tensor";
};

struct BenchArguments {
  OptionArguments options;
  std::optional<int> classes;
  bool profile = false;
  bool json = false;
};

struct DataArguments {
  OptionArguments options;  // Its overrides include DATA.
  std::string to;
  std::string out;
  bool boxes = false;
  bool json = false;
};

struct GenerateArguments {
  std::string out;
  int images = 400;
  int seed = 0;
  bool outlines = false;
};

ExitStatus score_results(const EvalArguments& arguments);
ExitStatus check_data(const DataArguments& arguments);
ExitStatus convert_data(const DataArguments& arguments);
ExitStatus generate(const GenerateArguments& arguments);

// Parses the command line, less the program's name, and runs its command.
ExitStatus run(const std::vector<std::string>& arguments);

}  // namespace boxwright::cli
