#include "data/holdout.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "core/hash.h"
#include "core/parallel.h"
#include "data/file_tree.h"
#include "data/image_bytes.h"

namespace boxwright {
namespace {

template <class Measure>
std::vector<uint64_t> measure_files(const Images& images, const Measure& measure) {
  std::vector<uint64_t> values(images.size());
  parallel_for_each(images.size(), [&](size_t i) { values[i] = measure(images[i].file); });
  return values;
}

uint64_t content_hash(const std::string& file) { return hash_bytes(read_image_bytes(file)); }

// Reads only the files whose length and first bytes leave it in doubt.
std::vector<bool> has_copy_among(const Images& images, const Images& others) {
  const auto glance = [](const std::string& file) {
    return hash_bytes(read_image_bytes(file, 4096)) + image_byte_count(file);
  };
  std::vector<bool> is_copy(images.size());
  if (others.empty()) return is_copy;
  std::unordered_multimap<uint64_t, const Image*> by_glance;
  for (size_t i = 0; const uint64_t value : measure_files(others, glance)) {
    by_glance.emplace(value, &others[i++]);
  }
  std::unordered_set<uint64_t> hashes;
  for (size_t i = 0; const uint64_t value : measure_files(images, glance)) {
    const auto [first, last] = by_glance.equal_range(value);
    for (auto entry = first; entry != last; ++entry) {
      if (const Image* other = std::exchange(entry->second, nullptr)) {
        hashes.insert(content_hash(other->file));
      }
    }
    is_copy[i] = first != last && hashes.contains(content_hash(images[i].file));
    ++i;
  }
  return is_copy;
}

// Removes and returns the marked images.
Images take_marked(Images& images, const std::vector<bool>& marks) {
  Images taken;
  Images kept;
  for (size_t i = 0; i < images.size(); ++i)
    (marks[i] ? taken : kept).push_back(std::move(images[i]));
  images = std::move(kept);
  return taken;
}

// Roboflow names the augmented copies of one photo "PHOTO.rf.HASH.jpg". They must stay together.
uint64_t origin_hash(const std::string& file) {
  const std::string_view name = file_name_of(file);
  const size_t end = name.find(".rf.");
  return end == std::string_view::npos ? content_hash(file) : hash_bytes(name.substr(0, end));
}

}  // namespace

void Holdout::add_witnesses(std::span<const uint64_t> hashes) {
  constexpr size_t kMostWitnesses = 4096;
  witnesses.insert(witnesses.end(), hashes.begin(), hashes.end());
  std::ranges::sort(witnesses);
  witnesses.erase(std::ranges::unique(witnesses).begin(), witnesses.end());
  witnesses.resize(std::min(witnesses.size(), kMostWitnesses));
}

size_t Holdout::count_known(const Images& images) const {
  if (witnesses.empty()) return 0;
  return std::ranges::count_if(content_hashes(images), [this](uint64_t hash) {
    return std::ranges::binary_search(witnesses, hash);
  });
}

std::vector<uint64_t> content_hashes(const Images& images) {
  return measure_files(images, content_hash);
}

Images take_held_out(Images& images, double share) {
  std::vector<bool> marks(images.size());
  for (size_t i = 0; const uint64_t hash : measure_files(images, origin_hash)) {
    marks[i++] = static_cast<double>(hash) * 0x1p-64 < share;
  }
  return take_marked(images, marks);
}

Images take_copies(Images& images, const Images& others) {
  return take_marked(images, has_copy_among(images, others));
}

}  // namespace boxwright
