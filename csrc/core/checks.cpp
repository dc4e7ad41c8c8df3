#include "checks.hpp"

#include <string>

namespace pylinclf {

void reject(const char* name, const char* fault) {
  throw std::invalid_argument(std::string(name) + " " + fault);
}

void require_indices(Indices indices, Index bound, const char* name) {
  // An index is in range if neither it nor its distance from the last is negative. Collecting the
  // sign bits takes no branch and no 64-bit comparison, so the loop vectorises on any CPU.
  const uint64_t last = static_cast<uint64_t>(bound) - 1;
  uint64_t signs = 0;
  for (const uint64_t index : indices) signs |= index | (last - index);
  if (signs >> 63) reject(name, "holds an index that is out of range");
}

}  // namespace pylinclf
