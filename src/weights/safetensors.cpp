// The file is a little-endian length, a JSON header of that length, then the tensors' bytes.

#include "weights/safetensors.h"

#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/hash.h"

namespace boxwright {
namespace {

static_assert(std::endian::native == std::endian::little);

using Length = uint64_t;
constexpr Length kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr const char* kMetadataKey = "__metadata__";

struct ElementType {
  std::string_view name;
  at::ScalarType type;
};

constexpr auto kTypes = std::to_array<ElementType>({{"F64", at::kDouble},
                                                    {"F32", at::kFloat},
                                                    {"F16", at::kHalf},
                                                    {"BF16", at::kBFloat16},
                                                    {"I64", at::kLong},
                                                    {"I32", at::kInt},
                                                    {"I16", at::kShort},
                                                    {"I8", at::kChar},
                                                    {"U8", at::kByte},
                                                    {"BOOL", at::kBool}});

std::string_view name_of(at::ScalarType type) {
  return std::ranges::find(kTypes, type, &ElementType::type)->name;
}

std::string_view bytes_of(const at::Tensor& dense) {
  return {static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()};
}

std::optional<at::Tensor> read_tensor(const nlohmann::json& entry, std::string_view data) {
  const auto* type =
      std::ranges::find(kTypes, entry.at("dtype").get<std::string>(), &ElementType::name);
  const auto shape = entry.at("shape").get<std::vector<int64_t>>();
  const auto [begin, end] = entry.at("data_offsets").get<std::array<size_t, 2>>();
  if (type == kTypes.end() || begin > end || end > data.size()) return std::nullopt;
  auto bytes = static_cast<double>(at::elementSize(type->type));  // A double cannot wrap round.
  for (const int64_t side : shape) bytes *= side < 0 ? NAN : static_cast<double>(side);
  if (bytes != static_cast<double>(end - begin)) return std::nullopt;
  at::Tensor tensor = at::empty(shape, type->type);
  std::ranges::copy(data.substr(begin, end - begin), static_cast<char*>(tensor.data_ptr()));
  return tensor;
}

std::optional<TensorFile> parse(std::string_view bytes) {
  Length length = 0;
  if (bytes.size() < sizeof length) return std::nullopt;
  std::memcpy(&length, bytes.data(), sizeof length);
  bytes.remove_prefix(sizeof length);
  if (length > std::min<Length>(bytes.size(), kMaxHeaderBytes)) return std::nullopt;
  TensorFile contents;
  try {
    const nlohmann::json header = nlohmann::json::parse(bytes.substr(0, length));
    for (const auto& [name, entry] : header.items()) {
      if (name == kMetadataKey) {
        entry.get_to(contents.metadata);
      } else if (const auto tensor = read_tensor(entry, bytes.substr(length))) {
        contents.tensors[name] = *tensor;
      } else {
        return std::nullopt;
      }
    }
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
  return contents;
}

std::string checksum_of(const TensorFile& contents) {
  std::string digest;
  for (const auto& [key, value] : contents.metadata) {
    if (key != kChecksumKey) digest += formatted("{} {}\n", key, hash_bytes(value));
  }
  for (const auto& [name, tensor] : contents.tensors)
    digest += formatted("{} {} {} {}\n", name, name_of(tensor.scalar_type()),
                        nlohmann::json(tensor.sizes().vec()).dump(), hash_bytes(bytes_of(tensor)));
  return formatted("{:016x}", hash_bytes(digest));
}

}  // namespace

TensorFile read_safetensors(const fs::path& file) {
  auto contents = parse(read_file(file));
  if (!contents) {
    throw InputError("{} is not a safetensors file, or is cut short. Copy or download it again.",
                     file);
  }
  const auto stored = contents->metadata.find(kChecksumKey);
  if (stored != contents->metadata.end() && stored->second != checksum_of(*contents))
    throw InputError("{} is damaged: its checksum does not match.", file);
  return std::move(*contents);
}

void add_checksum(TensorFile& contents) {
  for (auto& [name, tensor] : contents.tensors) tensor = tensor.detach().cpu().contiguous();
  contents.metadata[kChecksumKey] = checksum_of(contents);
}

void write_safetensors(const fs::path& file, const TensorFile& contents) {
  nlohmann::json header{{kMetadataKey, contents.metadata}};
  std::vector<at::Tensor> dense;
  size_t offset = 0;
  for (const auto& [name, tensor] : contents.tensors) {
    dense.push_back(tensor.detach().cpu().contiguous());
    header[name] = {{"dtype", name_of(tensor.scalar_type())},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {offset, offset + tensor.nbytes()}}};
    offset += tensor.nbytes();
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // Aligns the data, for readers that map the file.
  const auto length = std::bit_cast<std::array<char, sizeof(Length)>>(Length{text.size()});
  std::vector<std::string_view> parts{{length.data(), length.size()}, text};
  for (const at::Tensor& tensor : dense) parts.push_back(bytes_of(tensor));
  write_atomically(file, parts);
}

}  // namespace boxwright
