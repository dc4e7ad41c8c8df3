// What one call shares among its threads: cancellation, the deadline and progress.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "common.hpp"

namespace pylinclf {

// So many multiply-adds take some hundredths of a second. They are not worth abandoning.
inline constexpr double kBriefWork = 2e9;

// Unwinds the work of Control::in_time().
struct OutOfTime {};

class Control {
 public:
  // Gets the progress in [0, 1], on the calling thread only. It cancels the call by throwing.
  using Heartbeat = std::function<void(double)>;

  explicit Control(double max_seconds = kInfinity, Heartbeat heartbeat = {});

  // Throws once the call has failed or been cancelled, or if in_time() must give up. Long loops
  // call this now and then.
  void poll();

  // For loops of tiny steps, where reading the clock at each would show.
  void poll_at_step(Index step) {
    if (step % kStepsPerPoll == kStepsPerPoll - 1) poll();
  }

  // As poll(), but returns true instead of throwing, for a thread that must not unwind yet.
  bool failed() noexcept;

  // Cancels the call. The first error is the one that the calling thread rethrows.
  void fail(std::exception_ptr error) noexcept;

  bool has_deadline() const { return max_seconds_ < kInfinity; }
  double seconds_left() const;  // negative after the deadline
  bool out_of_time() const { return seconds_left() <= 0; }

  // Calls work(), and returns whether it ran to its end. Soon after the deadline it is abandoned at
  // its next poll, on whichever threads share it, unless its `cost` in multiply-adds is brief.
  template <class Work>
  bool in_time(Work&& work, double cost = kInfinity) {
    const Abandonable scope(Abandonable::is_on() || cost > kBriefWork);
    try {
      work();
      return true;
    } catch (const OutOfTime&) {
      return false;
    }
  }

  // While it lives, it says whether this thread's work is that of in_time().
  class Abandonable {
   public:
    explicit Abandonable(bool on) : was_on_(std::exchange(is_on(), on)) {}
    ~Abandonable() { is_on() = was_on_; }
    Abandonable(const Abandonable&) = delete;
    static bool& is_on();

   private:
    const bool was_on_;
  };

  void expect_subproblems(Index count) { subproblems_ = count; }
  void advance(double share_of_subproblem);

 private:
  static constexpr Index kStepsPerPoll = 128;

  using Clock = std::chrono::steady_clock;

  const Clock::time_point start_ = Clock::now();
  const std::thread::id caller_ = std::this_thread::get_id();
  const double max_seconds_;
  const Heartbeat heartbeat_;
  Clock::time_point last_beat_ = start_;

  std::atomic<Index> subproblems_ = 1;
  std::atomic<Index> progress_ticks_ = 0;

  std::atomic<bool> failed_ = false;
  std::mutex error_mutex_;
  std::exception_ptr error_;
};

}  // namespace pylinclf
