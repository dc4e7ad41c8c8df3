// Measures, for a benchmark, how long more than one thread is at work. It holds for the whole
// process.
#pragma once

namespace pylinclf {

// The caller counts as at work from now on. No call into the core may be under way.
void start_occupancy();
// The seconds since then in which at least two threads worked.
double stop_occupancy();

// While it lives, it counts its thread as one more at work, or as one less.
class Occupancy {
 public:
  explicit Occupancy(int change);
  ~Occupancy();
  Occupancy(const Occupancy&) = delete;

 private:
  const int change_;
};

}  // namespace pylinclf
