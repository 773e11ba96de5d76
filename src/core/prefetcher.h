#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace boxwright {

// Makes items 0..count-1 on background threads, a bounded distance ahead, and hands them over in
// order. An exception surfaces when its item's turn comes.
template <class Item>
class Prefetcher {
 public:
  Prefetcher(size_t count, int threads, std::function<Item(size_t)> make)
      : count_(count), depth_(static_cast<size_t>(threads) + 1), make_(std::move(make)) {
    for (int i = 0; i < threads; ++i) {
      workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    }
  }

  // Call at most `count` times.
  Item next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !started_.empty(); });
    std::future<Item> item = std::move(started_.front());
    started_.pop_front();
    lock.unlock();
    changed_.notify_all();
    return item.get();
  }

 private:
  void work(const std::stop_token& stop) {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, stop, [this] { return started_.size() < depth_; });
      if (stop.stop_requested() || next_index_ == count_) return;
      std::packaged_task<Item()> task([this, index = next_index_++] { return make_(index); });
      started_.push_back(task.get_future());
      lock.unlock();
      changed_.notify_all();
      task();
    }
  }

  size_t count_;
  size_t depth_;
  std::function<Item(size_t)> make_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::future<Item>> started_;
  size_t next_index_ = 0;
  std::vector<std::jthread> workers_;  // Last, so that they stop before the rest is destroyed.
};

}  // namespace boxwright
