#include "team.hpp"

#include <utility>

#include "buffer.hpp"
#include "occupancy.hpp"

namespace pylinclf {
namespace {

// Waking a sleeping thread takes longer than many parallel loops do. So an idle thread first spins
// for about as long as the serial code between two loops takes.
constexpr std::chrono::microseconds kSpinTime{2000};
constexpr std::chrono::milliseconds kNapTime{20};
constexpr Index kHeadroomBytes = 48 * kMegabyte;  // reserved, and never touched

// How many parallel loops enclose the code that this thread is running.
thread_local int loop_depth = 0;

}  // namespace

struct Team::Job {
  const std::function<void(Index)>& task;
  const Index count;
  const int depth;
  const bool is_abandonable = Control::Abandonable::is_on();
  std::atomic<bool> is_abandoned = false;
  std::atomic<Index> next = 0;
  std::atomic<int> helpers = 0;
};

Team::Team(int threads, Control& control) : size_(std::max(threads, 1)), control_(control) {}

Team::~Team() {
  closing_ = true;
  announce();
  for (std::thread& worker : workers_) worker.join();
}

void Team::share(Index count, const std::function<void(Index)>& task) {
  if (!started_.exchange(true)) start_workers();
  Job job{task, count, loop_depth + 1};
  {
    const std::lock_guard lock(mutex_);
    open_jobs_.push_back(&job);
  }
  announce();
  work_on(job);
  {
    const std::lock_guard lock(mutex_);
    std::erase(open_jobs_, &job);
  }
  help_until(job.depth, [&] { return job.helpers == 0; });
  control_.poll();
  if (job.is_abandoned) throw OutOfTime{};
}

void Team::start_workers() {
  workers_.reserve(size_ - 1);
  try {
    // Under a limit on address space, the threads' stacks must not take all that is left.
    const Buffer<std::byte> headroom(kHeadroomBytes);
    while (std::ssize(workers_) < size_ - 1) {
      workers_.emplace_back([this] {
        const Occupancy one_more(1);
        help_until(0, [this] { return closing_.load(); });
      });
    }
  } catch (const std::exception&) {
    // The system has no more threads to give. Those that did start take all the tasks.
  }
}

void Team::work_on(Job& job) noexcept {
  const int outer_depth = std::exchange(loop_depth, job.depth);
  const Control::Abandonable scope(job.is_abandonable);
  try {
    for (Index i; (i = job.next++) < job.count;) {
      control_.poll();
      job.task(i);
    }
  } catch (const OutOfTime&) {
    job.next = job.count;
    job.is_abandoned = true;
  } catch (...) {
    job.next = job.count;
    control_.fail(std::current_exception());
  }
  loop_depth = outer_depth;
}

// A thread that waits for its own loop to end helps only with more deeply nested loops. A task of
// an outer loop could keep it busy for minutes.
bool Team::help_deeper_than(int depth) noexcept {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(
      open_jobs_, [&](const Job* job) { return job->depth > depth && job->next < job->count; });
  if (found == open_jobs_.end()) return false;
  Job& job = **found;
  ++job.helpers;
  lock.unlock();
  work_on(job);
  --job.helpers;
  announce();
  return true;
}

template <class Done>
void Team::help_until(int depth, Done done) noexcept {
  for (uint64_t seen = changes_; !done(); seen = changes_) {
    if (help_deeper_than(depth)) continue;
    const Occupancy one_less(-1);
    const auto has_changed = [&] { return changes_ != seen; };
    const auto spin_end = std::chrono::steady_clock::now() + kSpinTime;
    while (!has_changed() && std::chrono::steady_clock::now() < spin_end) std::this_thread::yield();
    if (!has_changed()) {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, kNapTime, has_changed);
    }
    control_.failed();  // the calling thread listens for Ctrl-C while it waits
  }
}

void Team::announce() {
  {
    const std::lock_guard lock(mutex_);
    ++changes_;
  }
  changed_.notify_all();
}

}  // namespace pylinclf
