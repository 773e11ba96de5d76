#include "tfod/pipeline.h"

#include <google/protobuf/text_format.h>
#include <pipeline.pb.h>

#include "core/error.h"
#include "core/text.h"
#include "data/formats/text_proto.h"

namespace boxwright::tfod {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::TextFormat;
using Origins = std::map<std::string, std::string>;

constexpr size_t kMostBytes = size_t{1} << 20U;

// These say how TensorFlow should run, store or draw things, and change no result.
constexpr auto kHints =
    std::to_array<std::string_view>({"anchorwise_output",
                                     "batch_queue_capacity",
                                     "compute_heatmap_sparse",
                                     "drop_remainder",
                                     "eval_interval_secs",
                                     "filenames_shuffle_buffer_size",
                                     "fine_tune_checkpoint_version",
                                     "include_source_id",
                                     "inplace_batchnorm_update",
                                     "keep_checkpoint_every_n_hours",
                                     "mask_type",
                                     "max_evals",
                                     "max_num_boxes_to_visualize",
                                     "max_number_of_boxes",
                                     "min_after_dequeue",
                                     "min_score_threshold",
                                     "name",
                                     "num_batch_queue_threads",
                                     "num_examples",
                                     "num_parallel_*",
                                     "num_prefetch_batches",
                                     "num_readers",
                                     "num_visualizations",
                                     "prefetch_*",
                                     "queue_capacity",
                                     "read_block_length",
                                     "replicas_to_aggregate",
                                     "resize_masks",
                                     "retain_original_images",
                                     "run_fine_tune_checkpoint_dummy_computation",
                                     "shuffle_buffer_size",
                                     "skip_labels",
                                     "skip_scores",
                                     "startup_delay_steps",
                                     "summarize_gradients",
                                     "sync_replicas",
                                     "unpad_groundtruth_tensors",
                                     "use_bfloat16",
                                     "use_combined_nms*",
                                     "use_cpu_nms",
                                     "use_display_name",
                                     "use_hard_nms",
                                     "use_matmul_*",
                                     "use_partitioned_nms*",
                                     "use_static_*",
                                     "visualize_groundtruth_boxes"});

std::string name_of(const FieldDescriptor* field) { return std::string(field->name()); }

std::string joined(const std::string& path, std::string_view name) {
  return path.empty() ? std::string(name) : formatted("{}.{}", path, name);
}

std::vector<const FieldDescriptor*> fields_set_in(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// Null if it has no such field, or for * no chosen kind.
const FieldDescriptor* find_field(const Message& message, std::string_view name) {
  const Descriptor& type = *message.GetDescriptor();
  if (name != "*") return type.FindFieldByName(name);
  return type.oneof_decl_count() == 0
             ? nullptr
             : message.GetReflection()->GetOneofFieldDescriptor(message, type.oneof_decl(0));
}

const FieldDescriptor* field_of(const Message& message, std::string_view name) {
  const FieldDescriptor* field = find_field(message, name);
  if (field == nullptr) throw std::logic_error(formatted("the schema has no {}", name));
  return field;
}

std::string text_of(const Message& message, const FieldDescriptor* field) {
  const auto& reflection = *message.GetReflection();
  const bool is_list = field->is_repeated();
  std::vector<std::string> items(is_list ? reflection.FieldSize(message, field) : 1);
  for (int i = 0; std::string& item : items) {
    if (field->type() != FieldDescriptor::TYPE_STRING) {
      TextFormat::PrintFieldValueToString(message, field, is_list ? i : -1, &item);
    } else {
      item = is_list ? reflection.GetRepeatedString(message, field, i)
                     : reflection.GetString(message, field);
    }
    ++i;
  }
  return join_lines(items);
}

std::string explain_unknown(const Descriptor& type, std::string_view name) {
  if (name.find("keypoint") != std::string_view::npos || name.starts_with("deepmac"))
    return formatted("{} is for keypoints or DeepMAC, which Boxwright does not train. Remove them.",
                     name);
  std::vector<std::string> names(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) names[i] = name_of(type.field(i));
  return formatted(
      "{} is not a field that Boxwright supports there. Remove it{}.", name,
      names.empty() ? "" : ", or did you mean " + nearest_name(std::string(name), names));
}

// The parser writes: Message type "TYPE" has no field named "NAME".
std::string explain(const std::string& error) {
  const auto parts = split(error, "\"");
  const Descriptor* type =
      parts.size() > 3 && parts[2] == " has no field named "
          ? schema::Pipeline::descriptor()->file()->pool()->FindMessageTypeByName(parts[1])
          : nullptr;
  if (type != nullptr) return explain_unknown(*type, parts[3]);
  const bool is_of_escape = error.find("escape") != std::string::npos;
  return error + (is_of_escape ? " Write a Windows path with forward slashes." : " Correct it.");
}

// `earlier` is what the message is about to be merged into.
void note_origins(const Message& message, const Message& earlier,
                  const TextFormat::ParseInfoTree& tree, const std::string& path,
                  const std::string& source, Origins& origins) {
  const auto& reflection = *message.GetReflection();
  for (const FieldDescriptor* field : fields_set_in(message)) {
    const bool is_list = field->is_repeated();
    for (int i = 0; i < (is_list ? reflection.FieldSize(message, field) : 1); ++i) {
      std::string own = joined(path, field->name());
      if (is_list && field->message_type() != nullptr)
        own += formatted(".{}", reflection.FieldSize(earlier, field) + i);
      if (const auto place =
              is_list ? tree.GetFieldLocation(field, i) : tree.GetFieldLocation(field);
          place.ok())
        origins[own] = formatted("{}:{}", source, place->name.start.line + 1);
      const auto* inner = field->message_type() != nullptr
                              ? tree.GetTreeForNested(field, is_list ? i : -1)
                              : nullptr;
      if (inner == nullptr) continue;
      const Message& part = is_list ? reflection.GetRepeatedMessage(message, field, i)
                                    : reflection.GetMessage(message, field);
      note_origins(part,
                   is_list ? *reflection.GetMessageFactory()->GetPrototype(field->message_type())
                           : reflection.GetMessage(earlier, field),
                   *inner, own, source, origins);
    }
  }
}

void set_value(Message& message, const FieldDescriptor* field, const Setting& setting) {
  const auto& reflection = *message.GetReflection();
  std::string_view value = trim(setting.value);
  reflection.ClearField(&message, field);
  if (field->is_repeated() && value.starts_with('[') && value.ends_with(']'))
    value = value.substr(1, value.size() - 2);
  FirstError error;
  TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  const bool is_list = field->is_repeated() && field->message_type() == nullptr;
  for (std::string_view item : split(value, is_list ? ",\n" : "")) {
    item = trim(item);
    const bool is_quoted = item.starts_with('"') || item.starts_with('\'');
    if (field->type() == FieldDescriptor::TYPE_STRING && !is_quoted) {
      is_list ? reflection.AddString(&message, field, std::string(item))
              : reflection.SetString(&message, field, std::string(item));
    } else if (!parser.ParseFieldValueFromString(item, field, &message)) {
      throw InputError("{}: {} cannot be '{}'. {}", setting.origin, setting.key, item,
                       explain(error.text));
    }
  }
}

void set_along(Message& message, const std::string& path, std::span<const std::string_view> names,
               const Setting& setting, Origins& origins) {
  const FieldDescriptor* field = find_field(message, names[0]);
  if (field == nullptr) {
    throw InputError("{}: {}", setting.origin,
                     names[0] == "*"
                         ? formatted("the config chooses nothing for {}. Add that first.", path)
                         : explain_unknown(*message.GetDescriptor(), names[0]));
  }
  const std::string own = joined(path, field->name());
  const auto& reflection = *message.GetReflection();
  if (names.size() == 1) {
    origins[own] = setting.origin;
    set_value(message, field, setting);
    return;
  }
  const FieldDescriptor* chosen =
      field->containing_oneof() != nullptr ? find_field(message, "*") : nullptr;
  if (field->message_type() == nullptr || (chosen != nullptr && chosen != field)) {
    throw InputError("{}: the config has no group {}{}. Check the path.", setting.origin, own,
                     chosen != nullptr ? ", but " + name_of(chosen) : "");
  }
  if (!field->is_repeated()) {
    set_along(*reflection.MutableMessage(&message, field), own, names.subspan(1), setting, origins);
    return;
  }
  if (reflection.FieldSize(message, field) == 0) reflection.AddMessage(&message, field);
  const int count = reflection.FieldSize(message, field);
  const std::optional<int64_t> index = names.size() > 2 ? parse_integer(names[1]) : std::nullopt;
  if (index && (*index < 0 || *index >= count))
    throw InputError("{}: {} has the entries 0 to {}. Name one of those.", setting.origin, own,
                     count - 1);
  for (int i = 0; i < count; ++i) {
    if (index.value_or(i) == i)
      set_along(*reflection.MutableRepeatedMessage(&message, field, i), formatted("{}.{}", own, i),
                names.subspan(index ? 2 : 1), setting, origins);
  }
}

}  // namespace

Pipeline::Pipeline(fs::path config_file)
    : file(std::move(config_file)), message_(std::make_unique<schema::Pipeline>()) {
  if (read_file(file, kMostBytes + 1).size() > kMostBytes)
    throw InputError("{} is over the limit of 1 MB. Is it a pipeline.config?", file);
  merge(read_text(file), file);
}

Pipeline::Pipeline(const Pipeline& other)
    : file(other.file), message_(std::make_unique<schema::Pipeline>()), origins_(other.origins_) {
  message_->CopyFrom(*other.message_);
}

Pipeline::~Pipeline() = default;

void Pipeline::merge(const std::string& text, const std::string& source) {
  FirstError error;
  TextFormat::ParseInfoTree tree;
  TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(&tree);
  schema::Pipeline more;
  if (!parser.MergeFromString(text, &more) || error.line > 0)
    throw InputError("{}:{}: {}", source, error.line, explain(error.text));
  note_origins(more, *message_, tree, "", source, origins_);
  message_->MergeFrom(more);
}

void Pipeline::set(const Setting& setting) {
  set_along(*message_, "", split(setting.key, "."), setting, origins_);
}

Node Pipeline::root() const { return {*this, *message_, ""}; }

void Pipeline::refuse_unread() const {
  std::string problems;
  root().add_unread(problems);
  if (!problems.empty()) throw InputError("{}", trim(problems));
}

std::string Pipeline::text() const {
  std::string text;
  TextFormat::Printer printer;
  printer.SetUseUtf8StringEscaping(true);
  std::ignore = printer.PrintToString(*message_, &text);  // Printing to memory cannot fail.
  return text;
}

std::string Node::path_of(std::string_view name) const { return joined(path_, name); }

Node Node::operator[](std::string_view name) const {
  Node node = *this;
  for (const std::string_view part : split(name, ".")) {
    const FieldDescriptor* field = field_of(*node.message_, part == "*" ? node.kind() : part);
    node = {*pipeline_, node.message_->GetReflection()->GetMessage(*node.message_, field),
            node.path_of(field->name())};
    pipeline_->read_.insert(node.path_);
  }
  return node;
}

std::vector<Node> Node::all(std::string_view name) const {
  const FieldDescriptor* field = field_of(*message_, name);
  const auto& reflection = *message_->GetReflection();
  pipeline_->read_.insert(path_of(name));
  std::vector<Node> nodes;
  nodes.reserve(reflection.FieldSize(*message_, field));
  for (int i = 0; i < reflection.FieldSize(*message_, field); ++i) {
    nodes.push_back({*pipeline_, reflection.GetRepeatedMessage(*message_, field, i),
                     formatted("{}.{}", path_of(name), i)});
  }
  return nodes;
}

bool Node::has_kind() const { return find_field(*message_, "*") != nullptr; }

std::string Node::kind() const {
  if (has_kind()) return name_of(find_field(*message_, "*"));
  throw InputError("{}: {} is missing or empty. Give it a kind, such as {}.", origin(""), path_,
                   name_of(message_->GetDescriptor()->oneof_decl(0)->field(0)));
}

bool Node::has(std::string_view name) const {
  return std::ranges::count(fields_set_in(*message_), field_of(*message_, name)) > 0;
}

std::string Node::text(std::string_view name) const {
  if (const size_t dot = name.rfind('.'); dot != std::string_view::npos)
    return (*this)[name.substr(0, dot)].text(name.substr(dot + 1));
  pipeline_->read_.insert(path_of(name));
  return text_of(*message_, field_of(*message_, name));
}

std::vector<double> Node::numbers(std::string_view name) const {
  std::vector<double> values;
  for (const std::string& item : lines_of(text(name))) {
    const std::optional<double> value = parse_number(item);
    if (!value) refuse(name, "Give it a finite number.");
    values.push_back(*value);
  }
  return values;
}

double Node::number(std::string_view name) const { return numbers(name).at(0); }

void Node::pass_over(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) pipeline_->passed_over_.insert(path_of(name));
}

// A field that is not set lies where the message around it does.
std::string Node::origin(std::string_view name) const {
  for (std::string path = name.empty() ? path_ : path_of(name); !path.empty();) {
    if (const auto found = pipeline_->origins_.find(path); found != pipeline_->origins_.end())
      return found->second;
    path.resize(path.find('.') == std::string::npos ? 0 : path.rfind('.'));
  }
  return pipeline_->file;
}

void Node::refuse(std::string_view name, std::string_view remedy) const {
  const FieldDescriptor* field = find_field(*message_, name);
  const bool has_value = field != nullptr && field->message_type() == nullptr;
  throw InputError("{}: {}{} is not supported. {}", origin(name), path_of(name),
                   has_value ? ": " + join(lines_of(text_of(*message_, field))) : "", remedy);
}

void Node::require(std::string_view name, std::string_view value) const {
  if (text(name) != value) refuse(name, formatted("Set it to {}.", value));
}

void Node::add_unread(std::string& problems) const {
  const Message& defaults =
      *message_->GetReflection()->GetMessageFactory()->GetPrototype(message_->GetDescriptor());
  for (const FieldDescriptor* field : fields_set_in(*message_)) {
    const std::string name = name_of(field);
    const std::string path = path_of(name);
    const auto is_it = [&](std::string_view hint) { return matches(name, std::string(hint)); };
    if (pipeline_->passed_over_.contains(path) || std::ranges::any_of(kHints, is_it)) continue;
    const bool is_group = field->message_type() != nullptr;
    if (!pipeline_->read_.contains(path)) {
      if (is_group || text_of(*message_, field) != text_of(defaults, field))
        problems += formatted("{}: {} is not supported with this model. Remove it.\n",
                              origin(is_group && field->is_repeated() ? name + ".0" : name), path);
    } else if (is_group) {
      for (const Node& inner : field->is_repeated() ? all(name) : std::vector{(*this)[name]})
        inner.add_unread(problems);
    }
  }
}

}  // namespace boxwright::tfod
