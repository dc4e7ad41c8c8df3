// Elementary functions on vectors, accurate to a few units in the last place.
#pragma once

#include "vector.hpp"

namespace pylinclf::simd {
namespace {

constexpr double kLog2E = 1.4426950408889634;
constexpr double kLn2 = 0.6931471805599453;

template <class T>
struct Format;

// kExp2 is the Chebyshev interpolant of (2^r - 1) / r on [-1/2, 1/2], highest power first.
template <>
struct Format<float> {
  static constexpr int kMantissaBits = 23;
  static constexpr int kBias = 127;
  static constexpr float kTiny = 0x1p-126f;
  static constexpr float kExp2[] = {1.545316295e-4f, 1.339086336e-3f, 9.618082557e-3f,
                                    5.550357114e-2f, 2.402265076e-1f, 6.931471880e-1f};
};

template <>
struct Format<double> {
  static constexpr int kMantissaBits = 52;
  static constexpr int kBias = 1023;
  static constexpr double kTiny = 0x1p-1022;
  static constexpr double kExp2[] = {
      4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07, 1.321544258792169e-06,
      1.525273382983612e-05,  1.540353044173605e-04, 1.3333558146416936e-03, 9.618129107606888e-03,
      5.55041086648216e-02,   2.4022650695910097e-1, 6.931471805599453e-1};
};

template <class T>
constexpr T kInfinite = __builtin_inff();

// An exponential is one long chain, so N vectors take each step together.
#define PYLINCLF_EACH PYLINCLF_UNROLL for (int c = 0; c < N; ++c)

// 2^r - 1, for r in [-1/2, 1/2].
template <class T, int N>
PYLINCLF_INLINE void exp2_less_one(const Vec<T> (&r)[N], Vec<T> (&fraction)[N]) {
  using F = Format<T>;
  PYLINCLF_EACH fraction[c] = splat(F::kExp2[0]);
  PYLINCLF_UNROLL for (unsigned k = 1; k < sizeof(F::kExp2) / sizeof(T); ++k) {
    PYLINCLF_EACH fraction[c] = fraction[c] * r[c] + F::kExp2[k];
  }
  PYLINCLF_EACH fraction[c] *= r[c];
}

// 2^t as scale * (1 + fraction), for t up to the overflow threshold. The scale is exactly 0 once t
// is below the normal range.
template <class T, int N>
PYLINCLF_INLINE void split_exp2(Vec<T> (&t)[N], Vec<T> (&scale)[N], Vec<T> (&fraction)[N]) {
  using F = Format<T>;
  // Adding this rounds to an integer, and leaves the biased exponent in the lowest bits.
  constexpr T kRounder = T(3) * (int64_t{1} << (F::kMantissaBits - 1)) + F::kBias;
  PYLINCLF_EACH t[c] = max(splat<T>(-F::kBias), t[c]);
  PYLINCLF_EACH scale[c] = t[c] + kRounder;
  PYLINCLF_EACH t[c] -= scale[c] - kRounder;
  exp2_less_one<T>(t, fraction);
  PYLINCLF_EACH scale[c] = (Vec<T>)((Bits<T>)scale[c] << F::kMantissaBits);
}

template <class T, int N>
PYLINCLF_INLINE void replace_by_exp2(Vec<T> (&t)[N]) {
  Vec<T> scale[N], fraction[N];
#ifdef __AVX512F__
  // One instruction rounds, and one scales. The mask keeps out the subnormals, which are slow.
  const Vec<T> least = splat<T>(0.5 - Format<T>::kBias);
  unsigned is_normal[N];
  PYLINCLF_EACH {
    if constexpr (sizeof(T) == 4) {
      is_normal[c] = _mm512_cmp_ps_mask(t[c], least, _CMP_NLE_UQ);
      scale[c] = _mm512_maskz_roundscale_ps(0xffff, t[c], _MM_FROUND_NO_EXC);
    } else {
      is_normal[c] = _mm512_cmp_pd_mask(t[c], least, _CMP_NLE_UQ);
      scale[c] = _mm512_maskz_roundscale_pd(0xff, t[c], _MM_FROUND_NO_EXC);
    }
  }
  PYLINCLF_EACH t[c] -= scale[c];
  exp2_less_one<T>(t, fraction);
  PYLINCLF_EACH {
    if constexpr (sizeof(T) == 4)
      t[c] = _mm512_maskz_scalef_ps(is_normal[c], fraction[c] + 1, scale[c]);
    if constexpr (sizeof(T) == 8)
      t[c] = _mm512_maskz_scalef_pd(is_normal[c], fraction[c] + 1, scale[c]);
  }
#else
  split_exp2<T>(t, scale, fraction);
  PYLINCLF_EACH t[c] = scale[c] * (fraction[c] + 1);
#endif
}

template <class T>
PYLINCLF_INLINE Vec<T> exp2_of_negative(Vec<T> t) {
  Vec<T> values[] = {t};
  replace_by_exp2<T>(values);
  return values[0];
}

template <class T>
PYLINCLF_INLINE Vec<T> exp2(Vec<T> t) {
  return exp2_of_negative<T>(min(splat<T>(Format<T>::kBias + 1), t));
}

template <class T>
PYLINCLF_INLINE Vec<T> tanh(Vec<T> x) {
  Vec<T> t[] = {abs(x) * T(-2 * kLog2E)}, scale[1], fraction[1];
  split_exp2<T>(t, scale, fraction);
  const Vec<T> one_minus_exp = (1 - scale[0]) - scale[0] * fraction[0];
  const Vec<T> magnitude = one_minus_exp / (2 - one_minus_exp);
  return x < 0 ? -magnitude : magnitude;
}

template <class T>
PYLINCLF_INLINE Vec<T> sqrt(Vec<T> x) {
  PYLINCLF_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) {
    x[lane] = sizeof(T) == 4 ? __builtin_sqrtf(x[lane]) : __builtin_sqrt(x[lane]);
  }
  return x;
}

template <class T>
PYLINCLF_INLINE Vec<T> power(Vec<T> base, int degree) {
  Vec<T> result = degree & 1 ? base : splat<T>(1);
  while (degree >>= 1) {
    base *= base;
    if (degree & 1) result *= base;
  }
  return result;
}

// log(1 + x) for x in [0, 1], as 2 atanh(s) with |s| < 0.172.
template <class T>
PYLINCLF_INLINE Vec<T> log1p_of_fraction(Vec<T> x) {
  constexpr int kLastTerm = sizeof(T) == 4 ? 4 : 10;
  const auto halved = x > T(0.41421356);
  const Vec<T> s = (halved ? x - 1 : x) / (halved ? x + 3 : x + 2);
  const Vec<T> square = s * s;
  Vec<T> series{};
  PYLINCLF_UNROLL for (int k = kLastTerm; k >= 0; --k) series =
      series * square + T(2.0 / (2 * k + 1));
  return s * series + (halved ? splat<T>(kLn2) : Vec<T>{});
}

// 1 / x within an eighth, by negating the exponent. That is enough to rank candidates.
template <class T>
PYLINCLF_INLINE Vec<T> rough_reciprocal(Vec<T> x) {
  const Bits<T> one = (Bits<T>)splat<T>(1);
  return (Vec<T>)(one - (Bits<T>)x + one);
}

}  // namespace
}  // namespace pylinclf::simd
