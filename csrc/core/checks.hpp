// Argument checks for the public entry points. Each throws std::invalid_argument, with a message
// that starts with `name`. The checks for NaN are vectorised, and so are in simd/finite.hpp.
#pragma once

#include "common.hpp"

namespace pylinclf {

[[noreturn]] void reject(const char* name, const char* fault);

template <class Items>
void require_size(const Items& items, Index size, const char* name) {
  if (std::ssize(items) != size) reject(name, "has the wrong shape");
}

// Every index must lie in [0, bound).
void require_indices(Indices indices, Index bound, const char* name);

}  // namespace pylinclf
