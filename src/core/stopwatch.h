#pragma once

#include <chrono>
#include <map>
#include <string>

namespace boxwright {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Books all the time that passes, each stretch to the part of the work that it ends.
struct Laps {
  std::map<std::string, double> seconds;
  Stopwatch lap;

  void end(const std::string& part) {
    seconds[part] += lap.seconds();
    lap = {};
  }

  double of(const std::string& part) const { return seconds.contains(part) ? seconds.at(part) : 0; }

  double total() const {
    double sum = 0;
    for (const auto& [part, value] : seconds) sum += value;
    return sum;
  }
};

}  // namespace boxwright
