// Plain data shared by every layer.
//
// The per-instruction-set code includes this file, so nothing here may have a function body: the
// linker could merge an AVX-512 copy of it into the baseline path.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace pylinclf {

// What std::ssize returns. On macOS int64_t is another type of the same size.
using Index = ptrdiff_t;
static_assert(sizeof(Index) == 8, "pylinclf needs a 64-bit system");
using Column = int32_t;

// A read-only view of the caller's array: dense with any strides, or CSR with sorted, distinct
// column indices.
struct Matrix {
  Index rows = 0;
  Index cols = 0;
  const void* values = nullptr;
  int value_bytes = 8;  // 8 for float64, 4 for float32, or 1 for uint8, which is dense only

  Index row_stride = 0;  // dense only, in elements
  Index col_stride = 0;

  bool sparse = false;
  bool wide = false;  // 64-bit indices, else 32-bit
  const void* indptr = nullptr;
  const void* indices = nullptr;
};

// One row, ready for the hot loops. A dense row has no `columns`.
template <class T>
struct Row {
  const T* values;
  const Column* columns;
  Index size;
};

}  // namespace pylinclf
