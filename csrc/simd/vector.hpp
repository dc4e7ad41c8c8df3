// The widest vector of the instruction set being compiled, by GCC's and Clang's vector extensions.
//
// A lane is one element of a vector.
//
// Only table.cpp includes this and the files built on it. Everything sits in an anonymous
// namespace and uses no standard templates, so no code is shared between instruction sets.
#pragma once

#include "ops.hpp"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define PYLINCLF_INLINE inline __attribute__((always_inline))
#define PYLINCLF_UNROLL _Pragma("GCC unroll 16")

namespace pylinclf::simd {
namespace {

#if defined(__AVX512F__) || defined(PYLINCLF_WIDE_BASELINE)
constexpr int kVectorBytes = 64;
constexpr int kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
constexpr int kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16;
constexpr int kRegisters = 32;
#else
constexpr int kVectorBytes = 16;
constexpr int kRegisters = 16;
#endif

// A register tile is the block of sums that an inner loop keeps in registers: kTileRowStep rows of
// this many vectors. That leaves a quarter of the registers for operands.
constexpr int kTileVectors = kRegisters / 8;

// A chain is a sequence of operations that each wait for the last. Running this many side by side
// hides the latency of a multiply-add.
constexpr int kChains = 4;

template <class T, int Bytes = kVectorBytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Bytes)));
  typedef T Unaligned __attribute__((vector_size(Bytes), aligned(sizeof(T))));
};

template <class T>
using Vec = typename VectorOf<T>::Type;

// Integers as wide as T: the result of comparing two vectors.
template <class T>
using Bits = decltype(Vec<T>{} < Vec<T>{});

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T>
PYLINCLF_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};
}

template <class T>
PYLINCLF_INLINE Vec<T> load(const T* from) {
  return *reinterpret_cast<const typename VectorOf<T>::Unaligned*>(from);
}

template <class T>
PYLINCLF_INLINE void store(T* to, Vec<T> values) {
  *reinterpret_cast<typename VectorOf<T>::Unaligned*>(to) = values;
}

template <class T>
PYLINCLF_INLINE Bits<T> lane_numbers() {
  Bits<T> numbers{};
  PYLINCLF_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) numbers[lane] = lane;
  return numbers;
}

// The first `count` lanes, with zeros in the rest. Memory beyond them is not touched.
template <class T>
PYLINCLF_INLINE Vec<T> load_first(const T* from, int count) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 4) return _mm512_maskz_loadu_ps((1u << count) - 1, from);
  if constexpr (sizeof(T) == 8) return _mm512_maskz_loadu_pd((1u << count) - 1, from);
#elif defined(__AVX2__)
  const __m256i mask = (__m256i)(lane_numbers<T>() < count);
  if constexpr (sizeof(T) == 4) return _mm256_maskload_ps(from, mask);
  if constexpr (sizeof(T) == 8) return _mm256_maskload_pd(from, mask);
#else
  Vec<T> values{};
  PYLINCLF_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) {
    if (lane < count) values[lane] = from[lane];
  }
  return values;
#endif
}

template <class T>
PYLINCLF_INLINE void store_first(T* to, Vec<T> values, int count) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 4) _mm512_mask_storeu_ps(to, (1u << count) - 1, values);
  if constexpr (sizeof(T) == 8) _mm512_mask_storeu_pd(to, (1u << count) - 1, values);
#else
  PYLINCLF_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) {
    if (lane < count) to[lane] = values[lane];
  }
#endif
}

// One vector of float64 from as many values of type T, or from the first `count` of them.
template <class T>
PYLINCLF_INLINE Vec<double> load_widened(const T* from) {
  // GCC 12 would convert each half alone, and join them.
#if defined(__AVX512F__)
  if constexpr (__is_same(T, float)) return _mm512_maskz_cvtps_pd(-1, _mm256_loadu_ps(from));
#elif defined(__AVX2__)
  if constexpr (__is_same(T, float)) return _mm256_cvtps_pd(_mm_loadu_ps(from));
#endif
  using Narrow = typename VectorOf<T, kLanes<double> * sizeof(T)>::Unaligned;
  return __builtin_convertvector(*reinterpret_cast<const Narrow*>(from), Vec<double>);
}

template <class T>
PYLINCLF_INLINE Vec<double> load_widened(const T* from, int count) {
  const Vec<T> first = load_first(from, count);
  return load_widened(reinterpret_cast<const T*>(&first));
}

// Both return `b` when either is NaN, as x86's instructions do.
template <class V>
PYLINCLF_INLINE V max(V a, V b) {
  return a > b ? a : b;
}

template <class V>
PYLINCLF_INLINE V min(V a, V b) {
  return a < b ? a : b;
}

#ifdef __AVX2__
// GCC turns the forms above into a comparison and a blend, where one instruction will do.
#ifdef __AVX512F__
#define PYLINCLF_X86(name, a, b) _mm512_maskz_##name(-1, a, b)
#else
#define PYLINCLF_X86(name, a, b) _mm256_##name(a, b)
#endif
PYLINCLF_INLINE Vec<float> max(Vec<float> a, Vec<float> b) { return PYLINCLF_X86(max_ps, a, b); }
PYLINCLF_INLINE Vec<float> min(Vec<float> a, Vec<float> b) { return PYLINCLF_X86(min_ps, a, b); }
PYLINCLF_INLINE Vec<double> max(Vec<double> a, Vec<double> b) { return PYLINCLF_X86(max_pd, a, b); }
PYLINCLF_INLINE Vec<double> min(Vec<double> a, Vec<double> b) { return PYLINCLF_X86(min_pd, a, b); }
#endif

template <class V>
PYLINCLF_INLINE V abs(V values) {
  using Integers = decltype(values < values);
  return (V)((Integers)values & ~(Integers)(-V{}));
}

// Combines the lanes pairwise, by halves.
template <class V, class Combine>
PYLINCLF_INLINE auto fold(V v, Combine combine) {
  constexpr int lanes = sizeof(v) / sizeof(v[0]);
  if constexpr (lanes == 16) {
    return fold(combine(__builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7),
                        __builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15)),
                combine);
  } else if constexpr (lanes == 8) {
    return fold(combine(__builtin_shufflevector(v, v, 0, 1, 2, 3),
                        __builtin_shufflevector(v, v, 4, 5, 6, 7)),
                combine);
  } else if constexpr (lanes == 4) {
    v = combine(v, __builtin_shufflevector(v, v, 2, 3, 0, 1));
    return combine(v[0], v[1]);
  } else {
    return combine(v[0], v[1]);
  }
}

template <class V>
PYLINCLF_INLINE auto sum_lanes(V v) {
  return fold(v, [](auto a, auto b) { return a + b; });
}

template <class V>
PYLINCLF_INLINE auto max_lane(V v) {
  return fold(v, [](auto a, auto b) { return max(a, b); });
}

template <class V>
PYLINCLF_INLINE auto min_lane(V v) {
  return fold(v, [](auto a, auto b) { return min(a, b); });
}

template <class V>
PYLINCLF_INLINE V sum_chains(const V (&sums)[kChains]) {
  static_assert(kChains == 4);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// Calls body(values) with a pointer of the type that has so many bytes: see Matrix.
template <class Body>
PYLINCLF_INLINE auto with_type(const void* values, int value_bytes, Body&& body) {
  if (value_bytes == 1) return body(static_cast<const uint8_t*>(values));
  if (value_bytes == 4) return body(static_cast<const float*>(values));
  return body(static_cast<const double*>(values));
}

// Calls body.operator()<count>() for a count in [1, Most], so that it can size a register tile.
template <int Most, class Body>
PYLINCLF_INLINE void with_count(Index count, Body&& body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_count<Most - 1>(count, body);
  }
  body.template operator()<Most>();
}

}  // namespace
}  // namespace pylinclf::simd
