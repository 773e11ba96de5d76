#include "engine/checkpoints.h"

#include "core/error.h"
#include "core/text.h"

namespace boxwright {

void CheckpointOptions::describe(Schema& schema) {
  schema.field("every_steps", every_steps, "Steps between checkpoints; 0 to go by time alone")
      .at_least(0)
      .execution_only();
  schema
      .field("every_seconds", every_seconds, "Seconds between checkpoints; 0 to go by steps alone")
      .at_least(0)
      .execution_only();
  schema.field("keep", keep, "How many of the newest checkpoints stay")
      .at_least(1)
      .execution_only();
}

std::map<int64_t, fs::path> list_checkpoints(const fs::path& run) {
  std::map<int64_t, fs::path> files;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(run / kCheckpointFolderName, ignored)) {
    const std::string name = entry.path().filename();
    if (!matches(name, kCheckpointPattern)) continue;
    const std::string stem = entry.path().stem();
    if (const auto step = parse_integer(stem.substr(stem.find('-') + 1)))
      files[*step] = entry.path();
  }
  return files;
}

void write_checkpoint(const fs::path& run, int64_t step, TensorFile contents, int keep) {
  add_checksum(contents);
  const fs::path folder = run / kCheckpointFolderName;
  fs::create_directories(folder);
  write_safetensors(folder / formatted("step-{:08}.safetensors", step), contents);
  for (auto files = list_checkpoints(run); std::ssize(files) > keep; files.erase(files.begin()))
    fs::remove(files.begin()->second);
}

TensorFile read_checkpoint(const fs::path& file) {
  TensorFile contents = read_safetensors(file);
  if (!contents.metadata.contains(kChecksumKey))
    throw InputError("{} is damaged: it has no checksum.", file);
  return contents;
}

}  // namespace boxwright
