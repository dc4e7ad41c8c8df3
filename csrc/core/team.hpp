// The threads of one call.
//
// Threads claim tasks one by one, and the caller works too, so a core that is taken away delays
// one task and not a fixed share. Loops nest: a thread with no class pair left to train helps
// with the inner loops of the others. To get the same bits for any thread count, cut work into
// tasks by its size alone, and combine their results in task order.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "control.hpp"

namespace pylinclf {

// Work and cost are rough times, in units of one vectorised multiply-add of the kernel's inner
// loop. Other loops take about this many units per item.
inline constexpr double kStreamingCost = 10;  // reading or writing memory in order
inline constexpr double kGatherCost = 30;     // reading or writing it by an index
inline constexpr double kScalarCost = 100;    // a logarithm, or a step that branches

// Rows in a task, where each takes a pass over its features or columns, or only a few operations.
inline constexpr Index kTaskRows = 96, kLightTaskRows = 1024;
// Where each task keeps partial sums: enough tasks to share the work, and the most that may be cut.
inline constexpr Index kEnoughTasks = 8, kMostTasks = 64;

class Team {
 public:
  Team(int threads, Control& control);
  ~Team();

  int size() const { return size_; }
  Control& control() const { return control_; }

  // Calls task(i) for each i in [0, count). `work` is the rough total in multiply-adds: a job
  // that is too small to be worth waking a thread runs on this thread alone.
  template <class Task>
  void run(Index count, double work, Task&& task) {
    if (size_ > 1 && count > 1 && work >= (started_ ? kWorkToShare : kWorkToStartThreads)) {
      return share(count, std::ref(task));
    }
    for (Index i = 0; i < count; ++i) {
      if (work >= kWorkToShare) control_.poll();
      task(i);
    }
  }

  // Calls task(begin, end) for consecutive ranges of `chunk` items that cover [0, total).
  template <class Task>
  void run_ranges(Index total, Index chunk, double work, Task&& task) {
    run(ceil_div(total, chunk), work,
        [&](Index i) { task(i * chunk, std::min(total, (i + 1) * chunk)); });
  }

 private:
  static constexpr double kWorkToStartThreads = 1e7;  // some hundred microseconds
  static constexpr double kWorkToShare = 3e5;         // some ten microseconds

  struct Job;

  void share(Index count, const std::function<void(Index)>& task);
  void start_workers();
  void work_on(Job& job) noexcept;
  bool help_deeper_than(int depth) noexcept;
  template <class Done>
  void help_until(int depth, Done done) noexcept;
  void announce();

  const int size_;
  Control& control_;
  std::vector<std::thread> workers_;
  std::atomic<bool> started_ = false;
  std::atomic<bool> closing_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Job*> open_jobs_;
  std::atomic<uint64_t> changes_ = 0;
};

}  // namespace pylinclf
