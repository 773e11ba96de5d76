#include "tfod/project.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/log.h"
#include "core/text.h"
#include "data/classes.h"
#include "data/formats/label_map.h"
#include "engine/plan.h"
#include "engine/run_folder.h"
#include "engine/starting_model.h"
#include "tfod/edits.h"
#include "tfod/translation.h"
#include "weights/foreign.h"
#include "weights/hub.h"
#include "weights/load.h"

namespace boxwright::tfod {
namespace {

constexpr const char* kOtherFileName = "as_run.pipeline.config";
constexpr const char* kCheckpoint = "train_config.fine_tune_checkpoint";
constexpr const char* kCheckpointType = "train_config.fine_tune_checkpoint_type";
constexpr const char* kLabelMap = "train_input_reader.label_map_path";

struct PathField {
  Node node;
  const char* name;
  const char* key;  // That overrides it.
};

std::vector<PathField> paths_in(const Node& root) {
  const Node reader = root["train_input_reader"];
  std::vector<PathField> all{{root["train_config"], "fine_tune_checkpoint", "fine_tune_checkpoint"},
                             {reader, "label_map_path", "label_map_path"},
                             {reader["tf_record_input_reader"], "input_path", "train_input_path"}};
  for (const Node& other : root.all("eval_input_reader")) {
    all.push_back({other["tf_record_input_reader"], "input_path", "eval_input_path"});
    all.push_back({other, "label_map_path", "label_map_path"});
  }
  return all;
}

// As a file, a pattern of files, a checkpoint's prefix or weights on the hub.
bool is_there(const fs::path& path) {
  std::error_code error;
  if (is_on_hub(path.native()) || fs::exists(path, error) ||
      fs::exists(path.string() + ".index", error))
    return true;
  return std::ranges::any_of(
      fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", error),
      [&](const fs::path& entry) { return matches(entry.filename(), path.filename()); });
}

bool is_keras_file(const fs::path& path) {
  return std::ranges::count(std::array{".h5", ".hdf5", ".keras"}, extension_of(path)) > 0;
}

// Weights from elsewhere need the backbone that they were trained in.
bool suits_tensorflows_layout(const std::string& weights) {
  if (weights.empty() || !is_there(weights) || is_keras_file(weights) ||
      tensorflow_checkpoint_at(weights))
    return true;
  const std::optional<TrainedModel> model = find_starting_model({{"model.weights", weights}});
  return model && model->info.options.backbone.pixels == BackboneOptions::Pixels::given;
}

// The checksum tells a file that we may replace from one that somebody has edited since.
std::string with_heading(std::string_view body) {
  return formatted("# As Boxwright ran it, {:016x}\n{}", hash_bytes(body), body);
}

bool has_heading(const std::string& text) {
  return text == with_heading(std::string_view(text).substr(text.find('\n') + 1));
}

bool is_ours(const fs::path& file) { return has_heading(read_file(file)); }

// A run's own options, with what differs between two translations.
Settings with_changes(Settings own, const Settings& before, const Settings& after) {
  for (const Setting& one : before) {
    if (find_setting(after, one.key) == nullptr)
      std::erase_if(own, [&](const Setting& other) { return other.key == one.key; });
  }
  std::ranges::copy_if(after, std::back_inserter(own), [&](const Setting& one) {
    const Setting* earlier = find_setting(before, one.key);
    return earlier == nullptr || earlier->value != one.value;
  });
  return own;
}

}  // namespace

bool is_pipeline(const fs::path& config) {
  return extension_of(config) == ".config" || extension_of(config) == ".pbtxt";
}

Project::Project(const fs::path& file, const std::string& override_text, const Settings& given)
    : pipeline_(file) {
  pipeline_.merge(override_text, "--config_override");
  for (Setting setting : given) {
    if (setting.key == "model.name")
      throw InputError("{}: {} describes the model. Leave one of them out.", setting.origin, file);
    if (setting.key == "model.weights") {
      setting = {kCheckpoint, lowercase(setting.value) == "none" ? "" : setting.value,
                 setting.origin};
      // The config's type was meant for another file.
      if (fs::exists(setting.value) && !tensorflow_checkpoint_at(setting.value))
        pipeline_.set({kCheckpointType, "full", setting.origin});
    }
    if (!edit(pipeline_, setting)) others_.push_back(setting);
  }
}

bool Project::is_typed(const Node& node, std::string_view name) const {
  const std::string origin = node.origin(name);
  return origin != pipeline_.file && !origin.starts_with(pipeline_.file.string() + ':');
}

bool Project::has_typed_start() const {
  return is_typed(pipeline_.root()["train_config"], "fine_tune_checkpoint");
}

void Project::resolve_paths() {
  const bool needs_ids = pipeline_.root().text(kCheckpointType) == "full" &&
                         tensorflow_checkpoint_at(pipeline_.root().text(kCheckpoint));
  Settings changes;
  for (const auto& [node, name, key] : paths_in(pipeline_.root())) {
    std::vector<std::string> paths = lines_of(node.text(name));
    for (std::string& path : paths) {
      const fs::path found = is_there(path) ? fs::path(path) : pipeline_.file.parent_path() / path;
      if (is_there(found) && !is_on_hub(path)) path = fs::absolute(found).lexically_normal();
    }
    if (paths.empty()) continue;
    // Other data replaces the config's records, and a label map that is only a placeholder.
    const std::string_view field = name;
    if (has_own_data() && !is_typed(node, name) &&
        (field == "input_path" || (field == "label_map_path" && !needs_ids && !is_there(paths[0]))))
      paths.clear();
    changes.push_back({node.path() + '.' + name, join_lines(paths), node.origin(name)});
  }
  for (const Setting& change : changes) pipeline_.set(change);
}

void Project::start_from(const fs::path& checkpoint) {
  pipeline_.set({kCheckpoint, checkpoint, checkpoint});
  pipeline_.set({kCheckpointType, "full", checkpoint});
}

Settings Project::settings() const {
  Translation out(pipeline_, suits_tensorflows_layout(pipeline_.root().text(kCheckpoint)));
  const Node model = out.root["model"];
  const std::map<std::string, decltype(&translate_ssd)> families{
      {"ssd", translate_ssd},
      {"faster_rcnn", translate_faster_rcnn},
      {"center_net", translate_center_net}};
  families.at(model.kind())(out, model["*"]);
  model["*"].pass_over({"num_classes"});  // The label map has the classes, and must agree with it.
  translate_augmentation(out);
  translate_training(out);
  pipeline_.refuse_unread();
  if (has_own_data())
    std::erase_if(out.settings, [](const Setting& one) { return one.key == "data.splits"; });
  std::ranges::copy(others_, std::back_inserter(out.settings));
  return out.settings;
}

std::string Project::text() const {
  std::string comment;
  for (const Setting& setting : others_)
    comment += formatted("# Also: {}={}\n", setting.key, join(lines_of(printable(setting.value))));
  return comment + pipeline_.text();
}

void Project::require_fit_to_write() const {
  if (!others_.empty()) {
    throw InputError(
        "{}: {} is not a field or a short key of a pipeline.config. docs/tfod.md lists those.",
        others_[0].origin, others_[0].key);
  }
  std::ignore = RunOptions(settings(), Task::detection);
  classes();
}

void Project::require_files(Use use) const {
  const Node root = pipeline_.root();
  const auto remedy = [&] { return other_weights_for(ModelOptions(settings(), Task::detection)); };
  std::string problems;
  std::set<std::string> named;
  for (const auto& [node, name, key] : paths_in(root)) {
    const bool is_of_weights = node.path() == "train_config";
    const bool is_of_training = node.path() == "train_input_reader.tf_record_input_reader";
    const bool is_replaced =
        key == std::string_view("eval_input_path") && find_setting(others_, "data.val") != nullptr;
    if (is_of_weights ? use != Use::training
                      : is_replaced || (is_of_training && use == Use::evaluating))
      continue;
    for (const std::string& path : lines_of(node.text(name))) {
      if (is_of_weights && is_keras_file(path)) {
        problems += formatted(
            "{}: {} is a Keras file, which the API cannot load either. To train without it, run "
            "the same command with {}\n",
            node.origin(name), path, remedy());
      } else if (!is_there(path) && named.insert(key + path).second) {
        problems +=
            formatted("{}: there is no {}. Correct it, or run the same command with {}=PATH{}\n",
                      node.origin(name), path, key, is_of_weights ? " or with " + remedy() : "");
      }
    }
  }
  if (!problems.empty()) throw InputError("{}", trim(problems));
  if (!has_own_data()) classes();
}

std::vector<Class> Project::classes() const {
  const Node model = pipeline_.root()["model.*"];
  const auto count = static_cast<int64_t>(model.number("num_classes"));
  const std::string file = pipeline_.root().text(kLabelMap);
  if (count < 1 || count > 100000)
    model.refuse("num_classes", "Give it the label map's highest id.");
  if (!fs::is_regular_file(file)) return numbered_classes(1, count);
  std::vector<Class> all = read_label_map(file);
  std::ranges::sort(all, {}, &Class::id);
  if (all.back().id > count) {
    throw InputError("{0}: num_classes is {1}, but {2} has ids up to {3}. Add num_classes={3}.",
                     model.origin("num_classes"), count, file, all.back().id);
  }
  return all;
}

TrainedModel Project::load(const fs::path& weights) const {
  const std::optional<fs::path> checkpoint = tensorflow_checkpoint_at(weights);
  Project same = *this;
  same.start_from(checkpoint.value_or(weights));
  if (!checkpoint) return same.load_run(weights);
  RunOptions options(same.settings(), Task::detection);
  ModelInfo info{options.model, classes(), make_canvas(options.input, Task::detection, {})};
  Network network(info.options, info.classes.size(), /*seed=*/0);
  if (!fs::is_regular_file(pipeline_.root().text(kLabelMap)))
    note("The label map of {} is not there, so the classes are {}.", pipeline_.file,
         join(names_of(info.classes), 3));
  load_tensorflow_checkpoint(*checkpoint, TensorFlowPart::all, info.options, info.classes,
                             network.parameters);
  return {std::move(info), std::move(network)};
}

TrainedModel Project::load_run(const fs::path& weights) const {
  const TrainedModel run = load_model(weights);
  require_same_ids(run.info.classes);
  Settings wanted = settings();
  // Options that the run was given beside its config still hold.
  const fs::path folder = fs::is_directory(weights) ? weights : weights.parent_path();
  if (const auto as_run = find_as_run(folder); as_run && fs::exists(folder / kConfigFileName)) {
    Project earlier(*as_run, "", {});
    earlier.start_from(weights);
    wanted = with_changes(read_settings(folder / kConfigFileName), earlier.settings(), wanted);
  }
  RunOptions options(wanted, Task::detection);
  ModelInfo info = run.info;
  info.options = options.model;
  info.canvas = make_canvas(options.input, Task::detection, {});
  if (const Size size = run.info.canvas.size; size != info.canvas.size)
    note("{} was trained at {} x {}, and the config gives another size.", weights, size.width,
         size.height);
  Network network(info.options, info.classes.size(), /*seed=*/0);
  TensorFile contents;
  for (const Parameter& one : run.network.parameters) contents.tensors[one.name] = one.tensor;
  if (const auto problems = copy_tensors(contents, network.parameters); !problems.empty())
    throw InputError("{} was not trained with {}: {}. Leave the config out.", weights,
                     pipeline_.file, join(problems, 2));
  return {std::move(info), std::move(network)};
}

void Project::require_same_ids(std::span<const Class> trained) const {
  const std::string file = pipeline_.root().text(kLabelMap);
  if (!fs::is_regular_file(file)) return;
  for (const Class& item : read_label_map(file)) {
    const auto found = std::ranges::find(trained, item.name, &Class::name);
    if (found != trained.end() && found->id != item.id)
      throw InputError(
          "'{}' is {} in {}, and {} in the model. Give the label map that it was trained with.",
          item.name, item.id, file, found->id);
  }
}

void save_as_run(const std::string& text, const fs::path& folder) {
  const fs::path usual = folder / kPipelineFileName;
  const std::string body = has_heading(text) ? text : with_heading(text);
  write_atomically(fs::exists(usual) && !is_ours(usual) ? folder / kOtherFileName : usual, body);
}

std::optional<fs::path> find_as_run(const fs::path& folder) {
  for (const char* name : {kPipelineFileName, kOtherFileName}) {
    if (fs::is_regular_file(folder / name) && is_ours(folder / name)) return folder / name;
  }
  return std::nullopt;
}

}  // namespace boxwright::tfod
