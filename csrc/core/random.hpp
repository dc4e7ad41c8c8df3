// SplitMix64. The standard library's shuffle differs between implementations; this one does not.
#pragma once

#include <utility>

#include "common.hpp"

namespace pylinclf {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // Uniform on [0, 1).
  double uniform() { return static_cast<double>(static_cast<Index>(next() >> 11)) * 0x1p-53; }

  Index below(Index bound) { return static_cast<Index>(uniform() * bound); }

  void shuffle(std::span<Index> items) {
    for (Index i = std::ssize(items); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  uint64_t state_;
};

}  // namespace pylinclf
