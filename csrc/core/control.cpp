#include "control.hpp"

namespace pylinclf {
namespace {

// Often enough for Ctrl-C to feel instant, and seldom enough that waiting for the GIL is free.
constexpr std::chrono::milliseconds kHeartbeatInterval{50};
constexpr double kTicksPerSubproblem = 1e6;
// Work may go on for this share of the limit after the deadline, which often completes a report.
constexpr double kGrace = 0.2;

// Unwinds a worker. The real error reaches the calling thread.
struct Cancelled {};

}  // namespace

Control::Control(double max_seconds, Heartbeat heartbeat)
    : max_seconds_(max_seconds), heartbeat_(std::move(heartbeat)) {}

bool& Control::Abandonable::is_on() {
  thread_local bool on = false;
  return on;
}

void Control::poll() {
  if (!failed()) {
    if (has_deadline() && Abandonable::is_on() && seconds_left() <= -kGrace * max_seconds_)
      throw OutOfTime{};
    return;
  }
  if (std::this_thread::get_id() != caller_) throw Cancelled{};
  std::rethrow_exception(error_);
}

bool Control::failed() noexcept {
  if (heartbeat_ && !failed_ && std::this_thread::get_id() == caller_ &&
      Clock::now() - last_beat_ >= kHeartbeatInterval) {
    try {
      heartbeat_(progress_ticks_ / (kTicksPerSubproblem * subproblems_));
    } catch (...) {
      fail(std::current_exception());
    }
    last_beat_ = Clock::now();
  }
  return failed_;
}

void Control::fail(std::exception_ptr error) noexcept {
  const std::lock_guard lock(error_mutex_);
  if (failed_) return;
  error_ = std::move(error);
  failed_ = true;
}

double Control::seconds_left() const {
  if (!has_deadline()) return kInfinity;
  return max_seconds_ - std::chrono::duration<double>(Clock::now() - start_).count();
}

void Control::advance(double share_of_subproblem) {
  progress_ticks_ += static_cast<Index>(share_of_subproblem * kTicksPerSubproblem);
}

}  // namespace pylinclf
