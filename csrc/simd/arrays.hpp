// Elementwise functions on whole arrays, for the losses and for input checks.
#pragma once

#include "math.hpp"

namespace pylinclf::simd {
namespace {

// Calls body(read, write) for each vector of an array, the partial one at its end too.
template <class T, class Body>
PYLINCLF_INLINE void for_each_vector(Index size, Body&& body) {
  Index k = 0;
  for (; k + kLanes<T> <= size; k += kLanes<T>) {
    body([&](const T* from) { return load(from + k); }, [&](T* to, Vec<T> v) { store(to + k, v); });
  }
  if (const int rest = size - k) {
    body([&](const T* from) { return load_first(from + k, rest); },
         [&](T* to, Vec<T> v) { store_first(to + k, v, rest); });
  }
}

void exp(double* values, Index size) {
  for_each_vector<double>(
      size, [&](auto read, auto write) { write(values, exp2<double>(read(values) * kLog2E)); });
}

void softplus(const double* arguments, Index size, double* value, double* slope,
              double* curvature) {
  for_each_vector<double>(size, [&](auto read, auto write) {
    const Vec<double> t = read(arguments);
    const Vec<double> odds = exp2_of_negative<double>(abs(t) * -kLog2E);
    const Vec<double> likelier = 1 / (1 + odds);
    const Vec<double> rarer = odds * likelier;
    write(value, max(Vec<double>{}, t) + log1p_of_fraction<double>(odds));
    write(slope, t > 0 ? likelier : rarer);
    write(curvature, likelier * rarer);
  });
}

template <class T>
double max_magnitude_of(const T* values, Index size) {
  // Without their sign, floats order as their bits do, and NaN comes last.
  Bits<T> largest{};
  for_each_vector<T>(size,
                     [&](auto read, auto) { largest = max(largest, (Bits<T>)abs(read(values))); });
  return ((Vec<T>)(max_lane(largest) + Bits<T>{}))[0];
}

double max_magnitude_of(const uint8_t* values, Index size) {
  uint8_t largest = 0;
  for (Index k = 0; k < size; ++k) largest = max(largest, values[k]);
  return largest;
}

double max_magnitude(const void* values, int value_bytes, Index size) {
  return with_type(values, value_bytes, [=](auto* typed) { return max_magnitude_of(typed, size); });
}

template <class T>
uint64_t nonzero_bits_of(const T* values, Index size) {
  constexpr int n = kLanes<double>;
  Bits<double> bits{}, bit = (Bits<double>{} + 1) << lane_numbers<double>();
  Index k = 0;
  for (; k + n <= size; k += n, bit <<= n) bits |= bit & (load_widened(values + k) != 0);
  if (k < size) bits |= bit & (load_widened(values + k, size - k) != 0);
  return fold(bits, [](auto a, auto b) { return a | b; });
}

// In each word, the top bits of the bytes that are not zero are gathered by one multiplication.
uint64_t nonzero_bits_of(const uint8_t* values, Index size) {
  constexpr uint64_t kLow = 0x7f7f7f7f7f7f7f7f, kGather = 0x0002040810204081;
  uint64_t bits = 0, word;
  Index k = 0;
  for (; k + 8 <= size; k += 8) {
    __builtin_memcpy(&word, values + k, 8);
    bits |= ((((word & kLow) + kLow) | word) & ~kLow) * kGather >> 56 << k;
  }
  for (; k < size; ++k) bits |= uint64_t{values[k] != 0} << k;
  return bits;
}

uint64_t nonzero_bits(const void* values, int value_bytes, Index size) {
  return with_type(values, value_bytes, [=](auto* typed) { return nonzero_bits_of(typed, size); });
}

}  // namespace
}  // namespace pylinclf::simd
