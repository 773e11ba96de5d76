#pragma once

#include "engine/model_file.h"
#include "tfod/pipeline.h"

namespace boxwright::tfod {

constexpr const char* kPipelineFileName = "pipeline.config";

bool is_pipeline(const fs::path& config);

// A pipeline.config with what the command line says beside it.
class Project {
 public:
  // `given` may mix the API's keys, which edit the pipeline, with ordinary options.
  Project(const fs::path& file, const std::string& override_text, const Settings& given);

  // Relative paths are tried from the working folder, and then from the config's. Those that other
  // data replaces are dropped.
  void resolve_paths();
  // Whether the command line, and not the file, names the starting weights.
  bool has_typed_start() const;
  // Starts from the whole of a checkpoint, whatever the config names.
  void start_from(const fs::path& checkpoint);

  Settings settings() const;
  // A valid pipeline.config. Options that have no field in it are listed in a comment.
  std::string text() const;

  // Throws if there are such options, or if it could not be run.
  void require_fit_to_write() const;

  enum class Use : uint8_t { training, resuming, evaluating };
  // Throws, listing all that are missing, each with the key that overrides it.
  void require_files(Use use) const;
  // The network that the config describes, with the weights of a checkpoint or of a run.
  TrainedModel load(const fs::path& weights) const;

 private:
  bool has_own_data() const { return find_setting(others_, "data.path") != nullptr; }
  bool is_typed(const Node& node, std::string_view name) const;
  std::vector<Class> classes() const;
  TrainedModel load_run(const fs::path& weights) const;
  void require_same_ids(std::span<const Class> trained) const;

  Pipeline pipeline_;
  Settings others_;
};

// Saves it as pipeline.config, unless one of the user's own has that name.
void save_as_run(const std::string& text, const fs::path& folder);
// The one that save_as_run wrote there, if it has.
std::optional<fs::path> find_as_run(const fs::path& folder);

}  // namespace boxwright::tfod
