#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace boxwright {

// Makes items on background threads, a bounded distance ahead, and hands them over in order. An
// exception in a task surfaces when its item's turn comes.
template <class Item>
class Prefetcher {
 public:
  using Task = std::function<Item()>;

  // `plan` gives each task in turn, and then empty ones. One thread at a time calls it.
  Prefetcher(int threads, std::function<Task()> plan)
      : depth_(static_cast<size_t>(threads + std::min(threads, 4))), plan_(std::move(plan)) {
    for (int i = 0; i < threads; ++i) {
      workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    }
  }

  // Empty after the last.
  std::optional<Item> next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !started_.empty() || has_ended_; });
    if (started_.empty()) return std::nullopt;
    std::future<Item> item = std::move(started_.front());
    started_.pop_front();
    lock.unlock();
    changed_.notify_all();
    return item.get();
  }

 private:
  Task plan_one() {
    try {
      return plan_();
    } catch (...) {
      has_ended_ = true;
      return [error = std::current_exception()]() -> Item { std::rethrow_exception(error); };
    }
  }

  void work(const std::stop_token& stop) {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, stop, [this] { return started_.size() < depth_; });
      if (stop.stop_requested() || has_ended_) return;
      Task planned = plan_one();
      changed_.notify_all();
      if (!planned) {
        has_ended_ = true;
        return;
      }
      std::packaged_task<Item()> task(std::move(planned));
      started_.push_back(task.get_future());
      lock.unlock();
      task();
    }
  }

  size_t depth_;
  std::function<Task()> plan_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::future<Item>> started_;
  bool has_ended_ = false;
  std::vector<std::jthread> workers_;  // Last, so that they stop before the rest is destroyed.
};

}  // namespace boxwright
