// Profiles: the elementwise functions that turn an overlap or a distance v into a kernel value.
//
// To add one, write a struct like those below and append it to `Profiles`. Its name is then known
// to make_formula(), and so to Python. `v` is a vector of any width, in float32 or float64.
#pragma once

#include "math.hpp"

namespace pylinclf::simd {
namespace {

// The numbers of a Formula, in the precision of the tile.
template <class T>
struct Parameters {
  T scale, offset;
  T binary_scale;  // scale * log2(e), so that exp(scale v) = exp2(binary_scale v)
  int degree;
};

// (scale v + offset) ^ degree
struct Power {
  static constexpr const char* kName = "power";
  template <class T>
  static PYLINCLF_INLINE Vec<T> of(Vec<T> v, Parameters<T> p) {
    return power<T>(v * p.scale + p.offset, p.degree);
  }
};

// exp(scale v)
struct Exp {
  static constexpr const char* kName = "exp";
  template <class T>
  static PYLINCLF_INLINE Vec<T> of(Vec<T> v, Parameters<T> p) {
    return exp2<T>(v * p.binary_scale);
  }
};

// exp(scale sqrt(v))
struct ExpOfRoot {
  static constexpr const char* kName = "exp_of_root";
  template <class T>
  static PYLINCLF_INLINE Vec<T> of(Vec<T> v, Parameters<T> p) {
    return exp2<T>(sqrt<T>(v) * p.binary_scale);
  }
};

// tanh(scale v + offset)
struct Tanh {
  static constexpr const char* kName = "tanh";
  template <class T>
  static PYLINCLF_INLINE Vec<T> of(Vec<T> v, Parameters<T> p) {
    return tanh<T>(v * p.scale + p.offset);
  }
};

template <class... Members>
struct ProfileList {
  static constexpr int kCount = sizeof...(Members);
  static constexpr const char* kNames[kCount] = {Members::kName...};

  // Calls body(profile) for the member with this number.
  template <class Body>
  static PYLINCLF_INLINE void visit(int number, Body&& body) {
    ((number-- == 0 ? body(Members{}) : void()), ...);
  }
};

using Profiles = ProfileList<Power, Exp, ExpOfRoot, Tanh>;

static_assert(__builtin_strcmp(Profiles::kNames[kPowerProfile], Power::kName) == 0 &&
                  __builtin_strcmp(Profiles::kNames[kExpProfile], Exp::kName) == 0,
              "add new profiles at the end of the list");

}  // namespace
}  // namespace pylinclf::simd
