#include "weights/bundle.h"

#include <bundle.pb.h>
#include <google/protobuf/io/coded_stream.h>

#include "core/error.h"
#include "core/text.h"
#include "data/tfrecord.h"

namespace boxwright {
namespace {

constexpr const char* kGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";
constexpr int kFloatType = 1;

void require(bool holds, const fs::path& prefix) {
  if (!holds) throw InputError("The checkpoint {} is damaged or cut short. Copy it again.", prefix);
}

class Cursor {
 public:
  Cursor(std::string_view bytes, const fs::path& prefix)
      : stream_(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size())),
        prefix_(prefix) {}

  bool is_at_end() { return stream_.ExpectAtEnd(); }
  uint64_t number() {
    uint64_t value = 0;
    require(stream_.ReadVarint64(&value), prefix_);
    return value;
  }
  uint32_t word() {
    uint32_t value = 0;
    require(stream_.ReadLittleEndian32(&value), prefix_);
    return value;
  }
  std::string text(uint64_t length) {
    std::string value;
    require(length <= INT_MAX && stream_.ReadString(&value, static_cast<int>(length)), prefix_);
    return value;
  }

 private:
  google::protobuf::io::CodedInputStream stream_;
  const fs::path& prefix_;
};

// A block of LevelDB's table format, at the offset and size that the cursor gives next.
void read_block(std::string_view table, Cursor& handle, const fs::path& prefix,
                std::map<std::string, std::string>& entries) {
  constexpr size_t kWord = 4;
  constexpr size_t kLongestKey = 4096;
  const uint64_t offset = handle.number();
  const uint64_t size = handle.number();
  require(size >= kWord && size < table.size() && offset < table.size() &&
              offset + size + 1 + kWord <= table.size(),
          prefix);
  const std::string_view block = table.substr(offset, size + 1 + kWord);
  require(
      Cursor(block.substr(size + 1), prefix).word() == masked_checksum(block.substr(0, size + 1)),
      prefix);
  if (block[size] != 0)
    throw InputError("The index of {} is compressed. Load and save it in TensorFlow.", prefix);
  const uint64_t trailer =
      (uint64_t{Cursor(block.substr(size - kWord), prefix).word()} + 1) * kWord;
  require(trailer <= size, prefix);
  std::string key;
  for (Cursor cursor(block.substr(0, size - trailer), prefix); !cursor.is_at_end();) {
    const std::array lengths{cursor.number(), cursor.number(), cursor.number()};
    key = key.substr(0, lengths[0]) + cursor.text(lengths[1]);
    require(key.size() <= kLongestKey, prefix);
    entries[key] = cursor.text(lengths[2]);
  }
}

std::map<std::string, std::string> read_table(const fs::path& prefix) {
  constexpr size_t kFooter = 48;
  constexpr size_t kMostBytes = size_t{1} << 26U;
  const std::string table = read_file(prefix.string() + ".index", kMostBytes);
  require(table.size() >= kFooter && table.ends_with("\x57\xFB\x80\x8B\x24\x75\x47\xDB"), prefix);
  Cursor footer(std::string_view(table).substr(table.size() - kFooter), prefix);
  std::map<std::string, std::string> about;
  std::map<std::string, std::string> blocks;
  read_block(table, footer, prefix, about);
  read_block(table, footer, prefix, blocks);
  std::map<std::string, std::string> entries;
  for (const auto& [last_key, place] : blocks) {
    Cursor handle(place, prefix);
    read_block(table, handle, prefix, entries);
  }
  return entries;
}

template <class Message>
Message parsed(const std::map<std::string, std::string>& entries, const std::string& key,
               const fs::path& prefix) {
  Message message;
  require(entries.contains(key) && message.ParseFromString(entries.at(key)), prefix);
  return message;
}

}  // namespace

int64_t number_of_checkpoint(const fs::path& prefix) {
  const std::string name = prefix.filename();
  return parse_integer(name.substr(name.rfind('-') + 1)).value_or(0);
}

std::optional<fs::path> find_tensorflow_checkpoint(const fs::path& path) {
  const std::string name = path;
  if (fs::is_regular_file(name + ".index")) return path;
  if (name.ends_with(".index") || matches(path.extension(), ".data-*-of-*")) {
    fs::path prefix = fs::path(path).replace_extension();
    if (fs::is_regular_file(prefix.string() + ".index")) return prefix;
  }
  std::map<int64_t, fs::path> by_number;
  std::error_code is_no_folder;
  for (const fs::path& folder : {path / "checkpoint", path}) {
    for (const auto& entry : fs::directory_iterator(folder, is_no_folder)) {
      const fs::path prefix = folder / entry.path().stem();
      if (entry.path().extension() == ".index") by_number[number_of_checkpoint(prefix)] = prefix;
    }
  }
  return by_number.empty() ? std::nullopt : std::optional(by_number.rbegin()->second);
}

Bundle::Bundle(fs::path prefix) : prefix_(std::move(prefix)), entries_(read_table(prefix_)) {
  if (!entries_.contains(kGraphKey)) return;
  const std::string stored = bytes_of(kGraphKey);
  Cursor cursor(stored, prefix_);
  const uint64_t length = cursor.number();
  cursor.word();  // A checksum of the length.
  bundle::ObjectGraph graph;
  require(graph.ParseFromString(cursor.text(length)), prefix_);
  for (const auto& given : graph.nodes()) {
    Node& node = nodes_.emplace_back();
    for (const auto& child : given.children()) node.children[child.name()] = child.node();
    for (const auto& attribute : given.attributes()) {
      if (attribute.name() == "VARIABLE_VALUE") node.key = attribute.key();
    }
  }
}

std::string Bundle::bytes_of(const std::string& key) const {
  const auto entry = parsed<bundle::Entry>(entries_, key, prefix_);
  const fs::path file = formatted("{}.data-{:05}-of-{:05}", prefix_, entry.shard(),
                                  parsed<bundle::Header>(entries_, "", prefix_).shards());
  if (!fs::exists(file))
    throw InputError("The checkpoint {} lacks {}. Copy that too.", prefix_, file);
  require(
      entry.size() <= fs::file_size(file) && entry.offset() <= fs::file_size(file) - entry.size(),
      prefix_);
  std::string bytes = read_file(file, entry.size(), entry.offset());
  require(entry.type() != kFloatType || masked_checksum(bytes) == entry.checksum(), prefix_);
  return bytes;
}

Bundle::Object Bundle::Object::operator/(std::string_view path) const {
  Object object = *this;
  for (const std::string_view name : split(path, "/")) {
    if (!object.exists()) break;
    const auto& children = bundle_->nodes_[object.index_].children;
    const auto found = children.find(name);
    object.index_ = found != children.end() ? found->second : bundle_->nodes_.size();
  }
  return object;
}

std::vector<Bundle::Object> Bundle::Object::children() const {
  std::vector<Object> all;
  if (!exists()) return all;
  for (const auto& [name, index] : bundle_->nodes_[index_].children)
    all.push_back({*bundle_, index});
  return all;
}

at::Tensor Bundle::Object::value() const {
  const fs::path& prefix = bundle_->prefix_;
  require(exists(), prefix);
  const std::string& key = bundle_->nodes_[index_].key;
  const auto entry = parsed<bundle::Entry>(bundle_->entries_, key, prefix);
  std::string bytes = bundle_->bytes_of(key);
  std::vector<int64_t> shape;
  double count = 1;
  for (const auto& side : entry.shape().sides()) {
    require(side.size() > 0, prefix);
    count *= static_cast<double>(shape.emplace_back(side.size()));
  }
  require(entry.type() == kFloatType && count * sizeof(float) == static_cast<double>(bytes.size()),
          prefix);
  return at::from_blob(bytes.data(), shape, at::kFloat).clone();
}

}  // namespace boxwright
