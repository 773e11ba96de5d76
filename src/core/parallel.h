#pragma once

#include <cstddef>
#include <functional>

namespace boxwright {

// The cores that this process may use, within its affinity mask and its container's quota.
int available_cores();

// How many threads parallel_for_each uses. It starts as available_cores().
int thread_limit();
void set_thread_limit(int threads);

// Calls `work` for 0..count-1. Rethrows the exception of the lowest index, whatever the timing.
void parallel_for_each(size_t count, const std::function<void(size_t)>& work);

}  // namespace boxwright
