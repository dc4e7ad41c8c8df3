#include "occupancy.hpp"

#include <atomic>
#include <chrono>
#include <mutex>

namespace pylinclf {
namespace {

std::atomic<bool> is_measuring = false;  // so that a usual fit takes no lock
std::mutex occupancy_mutex;
int threads_at_work = 0;
std::chrono::steady_clock::time_point last_change;
std::chrono::duration<double> shared_time;

void count_threads(int change) {
  if (change == 0) return;
  const std::lock_guard lock(occupancy_mutex);
  const auto now = std::chrono::steady_clock::now();
  if (threads_at_work > 1) shared_time += now - last_change;
  last_change = now;
  threads_at_work += change;
}

}  // namespace

void start_occupancy() {
  threads_at_work = 1;
  shared_time = {};
  is_measuring = true;
}

double stop_occupancy() {
  is_measuring = false;
  return shared_time.count();
}

Occupancy::Occupancy(int change) : change_(is_measuring ? change : 0) { count_threads(change_); }
Occupancy::~Occupancy() { count_threads(-change_); }

}  // namespace pylinclf
