// Prints the float64 GFLOP/s of one core that does nothing but multiply-adds in its widest vectors.
#include <algorithm>
#include <chrono>
#include <cstdio>

#if defined(__AVX512F__)
constexpr int kLanes = 8;
#elif defined(__AVX__)
constexpr int kLanes = 4;
#else
constexpr int kLanes = 2;
#endif
using Vec = double __attribute__((vector_size(kLanes * sizeof(double))));

// Enough independent sums to hide the latency, and few enough to stay in registers.
constexpr int kChains = 12;
constexpr long kSteps = 50'000'000;
constexpr int kRepeats = 5;

// The compiler must neither know the operand nor drop the result.
volatile double operand = 0.5, result;

int main() {
  double best = 0;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    const Vec factor = operand + Vec{};
    Vec sums[kChains];
    for (int c = 0; c < kChains; ++c) sums[c] = factor + static_cast<double>(c);
    for (long step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
      for (Vec& sum : sums) sum = sum * factor + factor;
    }
    for (const Vec& sum : sums) result = sum[0];
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, 2e-9 * kSteps * kChains * kLanes / seconds.count());
  }
  std::printf("%f\n", best);
}
