// Kernel values that come from outside: a stored matrix, or the user's own function.
#pragma once

#include <functional>

#include "node.hpp"

namespace pylinclf {

// Writes K[rows, cols] to `out`, whose rows are `stride` apart.
using BlockFunction = std::function<void(Indices rows, Indices cols, double* out, Index stride)>;

// The signature in pylinclf/kernels/compiled.pxd. It returns 0 on success.
using CompiledKernel = int (*)(const double* x, ptrdiff_t x_rows, const double* z, ptrdiff_t z_rows,
                               ptrdiff_t features, const double* params, ptrdiff_t param_count,
                               double* out);

std::unique_ptr<Node> make_stored_source(const Matrix& values, bool is_symmetric);
std::unique_ptr<Node> make_python_source(BlockFunction function);
std::unique_ptr<Node> make_compiled_source(CompiledKernel kernel, const Matrix& left,
                                           const Matrix& right, Vector params);

}  // namespace pylinclf
