#pragma once

#include <cstdint>
#include <string_view>

namespace boxwright {

// A stream of random numbers that is a function of its seed and its forks alone, so that no draw
// depends on threads or timing. Unlike <random>'s distributions, it is the same on every platform.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // An independent stream. Forking does not advance this one.
  Random fork(uint64_t index) const;
  Random fork(std::string_view purpose) const;

  uint64_t bits();
  double uniform(double low = 0, double high = 1);
  bool chance(double probability) { return uniform() < probability; }
  size_t below(size_t limit) { return bits() % limit; }

  // Where `position` goes in this stream's shuffle of 0..count-1. The shuffle is never stored.
  size_t shuffled(size_t position, size_t count) const;

 private:
  uint64_t state_;
};

}  // namespace boxwright
