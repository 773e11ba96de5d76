#include "cli/sagemaker.h"

#include "core/environment.h"
#include "core/error.h"
#include "core/json.h"
#include "core/log.h"
#include "core/stop_signal.h"
#include "core/text.h"
#include "data/unpack.h"
#include "device/gpu.h"
#include "engine/model_file.h"
#include "engine/run_folder.h"
#include "weights/bundle.h"

namespace boxwright::cli {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kFailureVariable = "BOXWRIGHT_FAILURE_FILE";

// The variable is the one that AWS's training toolkit reads.
fs::path root() { return variable("SAGEMAKER_BASE_DIR", "/opt/ml"); }

Json read_config(const char* name) {
  const fs::path file = root() / "input/config" / name;
  if (!fs::exists(file)) return Json::object();
  Json config = Json::parse(read_text(file), nullptr, /*allow_exceptions=*/false);
  if (!config.is_object()) throw InputError("{} is not a JSON object. Correct it.", file);
  return config;
}

// The service gives strings, which some of AWS's estimators have first encoded as JSON.
std::string text_of(const Json& value) {
  if (!value.is_string()) return value.dump();
  const Json inner = Json::parse(value.get<std::string>(), nullptr, /*allow_exceptions=*/false);
  return (inner.is_string() ? inner : value).get<std::string>();
}

Words from_hyperparameters() {
  Words words;
  const Json all = read_config("hyperparameters.json");
  for (const auto& [key, value] : all.items()) {
    if (key.starts_with("sagemaker_") || key.starts_with('_')) continue;  // The service's own.
    std::string name = lowercase(trim(key));
    if (name == "out" || name == "model_dir")
      throw InputError(
          "The hyperparameter {} cannot be honoured: the service chooses the folders. Remove it.",
          key);
    if (name == "label_map") name = "label-map";
    words.push_back(formatted("{}{}={}", name.find('.') == std::string::npos ? "--" : "", name,
                              text_of(value)));
  }
  return words;
}

// A channel is a folder even when it was given one file.
fs::path content_of(const fs::path& channel) {
  const FileTree tree = FileTree::list(channel);
  return tree.files.size() == 1 ? channel / tree.files[0] : channel;
}

fs::path weights_in(const fs::path& channel) {
  fs::path path = content_of(channel);
  if (!fs::is_directory(path) && is_archive(path)) path = content_of(unpacked(path));
  // An archive of a run, or of a TensorFlow model, often has a folder around it.
  while (fs::is_directory(path) && !fs::exists(path / kModelFileName) &&
         !find_tensorflow_checkpoint(path)) {
    const std::vector<fs::path> entries(fs::directory_iterator(path), {});
    if (entries.size() != 1)
      throw InputError(
          "{} holds no {}, TensorFlow checkpoint or single file of weights. Give it one.", channel,
          kModelFileName);
    path = entries[0];
  }
  return path;
}

Words from_channels() {
  const Json modes = read_config("inputdataconfig.json");
  for (const auto& [name, channel] : modes.items()) {
    if (channel.is_object() && channel.value("TrainingInputMode", "") == "Pipe")
      throw InputError(
          "The channel {} is a pipe, and images are read in any order. Use File or FastFile mode.",
          name);
  }
  std::error_code ignored;
  std::vector<fs::path> channels(fs::directory_iterator(root() / "input/data", ignored), {});
  std::erase_if(channels, [](const fs::path& path) { return !fs::is_directory(path); });
  std::ranges::sort(channels);
  Words words;
  for (const fs::path& channel : channels) {
    const std::string name = lowercase(channel.filename().string());
    const char* split = split_of_word(name);
    if (name == "weights" || name == "model") {
      words.push_back("--weights=" + weights_in(channel).string());
    } else if (name == "config") {
      words.push_back("--config=" + content_of(channel).string());
    } else if (split != nullptr && split == std::string_view(kTrain)) {
      words.push_back("data.path=" + content_of(channel).string());
    } else if (split != nullptr && split == std::string_view(kVal)) {
      words.push_back("--val=" + content_of(channel).string());
    } else {
      note("The channel {} is used only if an option names its files.", name);
    }
  }
  return words;
}

Words command_of_job() {
  const size_t hosts = read_config("resourceconfig.json").value("hosts", Json::array()).size();
  if (hosts > 1)
    throw InputError(
        "The job has {} instances, which would each train alone. Ask for one, with as many GPUs as "
        "you need.",
        hosts);
  Words words = from_hyperparameters();
  std::ranges::copy(from_channels(), std::back_inserter(words));
  const auto chooses_devices = [](const std::string& word) {
    return word.starts_with("--gpus=") || word.starts_with("--ranks=") ||
           word.ends_with("device=cpu");
  };
  if (gpu::count() > 1 && std::ranges::none_of(words, chooses_devices)) {
    std::erase_if(words, [](const std::string& word) {
      return word == "--device=cuda" || word == "--device=auto";
    });
    words.push_back(formatted("--gpus={}", gpu::count()));
  }
  words.insert(words.begin(), {"train", "--out=" + (root() / "checkpoints").string()});
  return words;
}

void deliver(std::initializer_list<const char*> names, const fs::path& folder) {
  create_folder(folder);
  for (const char* name : names) {
    const fs::path file = root() / "checkpoints" / name;
    if (fs::exists(file)) write_atomically(folder / name, read_file(file));
  }
}

void deliver_results() {
  deliver({kModelFileName, kConfigFileName}, root() / "model");
  deliver({kReportFileName, kMetricsFileName, kSummaryFileName}, root() / "output/data");
}

}  // namespace

bool is_sagemaker_job() { return fs::is_directory(root() / "input/config"); }

ExitStatus run_sagemaker_job() {
  const fs::path failure = root() / "output/failure";
  create_folder(failure.parent_path());
  fs::remove(failure);
  ::setenv(kFailureVariable, failure.c_str(), /*overwrite=*/1);  // NOLINT(concurrency-mt-unsafe)
  // A container's first process would otherwise ignore SIGTERM until training had begun.
  catch_stop_signals();
  ExitStatus status = kFailure;
  try {
    status = run(command_of_job());
  } catch (const Failure& stopped) {
    if (!stop_is_requested()) throw;
    log_line(stopped.what());
  }
  // The service keeps the model of a job that it stops, too.
  if (status == kSuccess || stop_is_requested()) deliver_results();
  return status;
}

void tell_sagemaker(std::string_view failure) {
  const fs::path file = variable(kFailureVariable);
  if (!file.empty() && !stop_is_requested() && !fs::exists(file)) std::ofstream(file) << failure;
}

}  // namespace boxwright::cli
