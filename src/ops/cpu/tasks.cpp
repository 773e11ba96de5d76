#include <ATen/Parallel.h>

#include "ops/cpu/simd/kernels.h"

namespace boxwright::ops::simd {

Index task_count(Index count) { return std::min<Index>(count, at::get_num_threads()); }

void run_tasks(Index count, const std::function<void(Index, Index, Index)>& work) {
  const Index tasks = task_count(count);
  at::parallel_for(0, tasks, 1, [&](Index first, Index last) {
    for (Index task = first; task < last; ++task) {
      work(task, count * task / tasks, count * (task + 1) / tasks);
    }
  });
}

}  // namespace boxwright::ops::simd
