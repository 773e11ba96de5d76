#include "weights/state_dict.h"

#include <caffe2/serialize/inline_container.h>

#include <ranges>
#include "core/error.h"
#include "weights/pickle.h"

namespace boxwright {
namespace {

using Kind = Pickled::Kind;
using Storages = std::map<std::string, at::Tensor>;  // Flat, by their keys.

constexpr std::string_view kZipStart = "PK\x03\x04";
constexpr std::string_view kOldMagic = "\x8a\x0a\x6c\xfc\x9c";

// ("storage", its class, its key, its device, its length)
const std::vector<const Pickled*>& storage_fields(const Pickled& reference) {
  return reference.items.at(0)->items;
}

at::ScalarType type_of(const Pickled& reference) {
  static const std::map<std::string, at::ScalarType> types{
      {"torch.FloatStorage", at::kFloat},       {"torch.HalfStorage", at::kHalf},
      {"torch.BFloat16Storage", at::kBFloat16}, {"torch.DoubleStorage", at::kDouble},
      {"torch.LongStorage", at::kLong},         {"torch.IntStorage", at::kInt},
      {"torch.ShortStorage", at::kShort},       {"torch.CharStorage", at::kChar},
      {"torch.ByteStorage", at::kByte},         {"torch.BoolStorage", at::kBool}};
  return types.at(storage_fields(reference).at(1)->text);
}

// The arguments that rebuild a tensor: its storage, offset, sizes and strides. Null for anything
// else.
const Pickled* tensor_arguments(const Pickled* value) {
  const auto calls = [&](std::string_view name) {
    return value->kind == Kind::call && value->items[0]->text.starts_with(name);
  };
  if (calls("torch._utils._rebuild_parameter")) value = value->items[1]->items.at(0);
  return calls("torch._utils._rebuild_tensor") ? value->items[1] : nullptr;
}

std::map<std::string, const Pickled*> entries_of(const Pickled& dictionary) {
  std::map<std::string, const Pickled*> entries;
  for (size_t i = 0; i + 1 < dictionary.entries.size(); i += 2)
    entries[dictionary.entries[i]->text] = dictionary.entries[i + 1];
  // Python 2 gave an ordered dictionary its entries as a list of pairs.
  if (dictionary.kind != Kind::call || dictionary.items[0]->text != "collections.OrderedDict")
    return entries;
  for (const Pickled* argument : dictionary.items[1]->items | std::views::take(1)) {
    for (const Pickled* pair : argument->items)
      entries[pair->items.at(0)->text] = pair->items.at(1);
  }
  return entries;
}

std::map<std::string, const Pickled*> find_state_dict(const Pickled& root) {
  auto entries = entries_of(root);
  for (const char* key : {"state_dict_ema", "state_dict", "model_state_dict", "model"}) {
    if (entries.contains(key) && !entries_of(*entries.at(key)).empty())
      return entries_of(*entries.at(key));
  }
  return entries;
}

// Training on several GPUs, torch.compile and training frameworks each put a word before the names.
std::string without_wrappers(std::string_view name) {
  while (name.starts_with("module.") || name.starts_with("_orig_mod.") ||
         name.starts_with("model."))
    name.remove_prefix(name.find('.') + 1);
  return std::string(name);
}

at::Tensor copy_of(std::string_view bytes) {
  at::Tensor copy = at::empty({std::ssize(bytes)}, at::kByte);
  std::ranges::copy(bytes, static_cast<char*>(copy.data_ptr()));
  return copy;
}

TensorFile rebuild_tensors(const Pickled& root,
                           const std::function<at::Tensor(const std::string& key)>& bytes_of) {
  const auto integers = [](const Pickled* list) {
    std::vector<int64_t> values(list->items.size());
    std::ranges::transform(list->items, values.begin(), &Pickled::integer);
    return values;
  };
  TensorFile contents;
  for (const auto& [name, value] : find_state_dict(root)) {
    const Pickled* arguments = tensor_arguments(value);
    if (arguments == nullptr) continue;
    const std::vector<const Pickled*>& given = arguments->items;
    const at::Tensor storage =
        bytes_of(storage_fields(*given.at(0)).at(2)->text).view(type_of(*given[0]));
    contents.tensors[without_wrappers(name)] =
        storage.as_strided(integers(given.at(2)), integers(given.at(3)), given[1]->integer);
  }
  return contents;
}

TensorFile read_zip(const fs::path& file) {
  caffe2::serialize::PyTorchStreamReader zip(file.string());
  Storages storages;
  const auto record = [&](const std::string& name) {
    // They are stored as they are, so one that is larger than the file is an attack or damage.
    if (zip.getRecordSize(name) > fs::file_size(file)) throw std::out_of_range(name);
    const auto [bytes, length] = zip.getRecord(name);
    return copy_of({static_cast<const char*>(bytes.get()), length});
  };
  const at::Tensor pickle = record("data.pkl");
  Unpickler reader({static_cast<const char*>(pickle.const_data_ptr()), pickle.nbytes()});
  return rebuild_tensors(reader.next(), [&](const std::string& key) {
    return storages.contains(key) ? storages[key] : (storages[key] = record("data/" + key));
  });
}

// Three pickles of a header, the object's, one that lists its storages, then each one's length and
// bytes.
TensorFile read_old_form(const fs::path& file) {
  const std::string bytes = read_file(file);
  Unpickler reader(bytes);
  for (int i = 0; i < 3; ++i) reader.next();
  const Pickled& root = reader.next();
  std::map<std::string, size_t> widths;
  for (const Pickled& value : reader.all_values()) {
    if (value.kind == Kind::reference && storage_fields(value).at(0)->text == "storage")
      widths[storage_fields(value).at(2)->text] = at::elementSize(type_of(value));
  }
  Storages storages;
  for (const Pickled* key : reader.next().items)
    storages[key->text] = copy_of(reader.take(reader.take_number(8) * widths.at(key->text)));
  return rebuild_tensors(root, [&](const std::string& key) { return storages.at(key); });
}

[[noreturn]] void refuse_as_damaged(const fs::path& file) {
  throw InputError("{} is not what torch.save writes, or is cut short. Copy or download it again.",
                   file);
}

}  // namespace

bool is_state_dict(std::string_view start) {
  return start.starts_with(kZipStart) ||
         (start.starts_with('\x80') && start.find(kOldMagic) != std::string_view::npos);
}

TensorFile read_state_dict(const fs::path& file) {
  try {
    TensorFile contents =
        read_file(file, kZipStart.size()) == kZipStart ? read_zip(file) : read_old_form(file);
    if (!contents.tensors.empty()) return contents;
  } catch (const std::out_of_range&) {
    refuse_as_damaged(file);
  } catch (const c10::Error&) {
    refuse_as_damaged(file);
  }
  throw InputError(
      "{} holds no state dict. In Python, save one with torch.save(model.state_dict(), FILE).",
      file);
}

}  // namespace boxwright
