#include "core/random.h"

#include <bit>
#include <utility>

#include "core/hash.h"

namespace boxwright {
namespace {

constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

// SplitMix64's finaliser.
uint64_t mix(uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27U)) * 0x94D049BB133111EB;
  return value ^ (value >> 31U);
}

}  // namespace

Random Random::fork(uint64_t index) const {
  return Random(mix(mix(state_ + kGoldenRatio) ^ ((index + 1) * kGoldenRatio)));
}

Random Random::fork(std::string_view purpose) const { return fork(hash_bytes(purpose)); }

uint64_t Random::bits() { return mix(state_ += kGoldenRatio); }

double Random::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(bits() >> 11U) * 0x1p-53;
}

// A Feistel network permutes a power of four; repeating it until the result is in range gives a
// permutation of any smaller count.
size_t Random::shuffled(size_t position, size_t count) const {
  constexpr int kRounds = 6;
  const unsigned half_width = (std::bit_width(count) + 1) / 2;
  const uint64_t mask = (uint64_t{1} << half_width) - 1;
  do {
    uint64_t left = position >> half_width;
    uint64_t right = position & mask;
    for (int round = 0; round < kRounds; ++round) {
      left = std::exchange(right, left ^ (fork(round).fork(right).bits() & mask));
    }
    position = (left << half_width) | right;
  } while (position >= count);
  return position;
}

}  // namespace boxwright
