// Compiled once for each extension that has integer dot products. The other loops gain nothing by
// those, so dispatch.cpp takes them from the table that it extends.
#include "grid_tiles.hpp"

namespace pylinclf::simd {

extern const GridOps PYLINCLF_ISA_TABLE;
constinit const GridOps PYLINCLF_ISA_TABLE = kGridOps;

}  // namespace pylinclf::simd
