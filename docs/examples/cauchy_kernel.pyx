# cython: language_level=3
"""A kernel of your own at native speed. Build it with `cythonize -i cauchy_kernel.pyx`, and use

    kernels.Compiled("cauchy_kernel", "cauchy", params=[sigma])
"""

from pylinclf.kernels.compiled cimport block_kernel


cdef api int cauchy(
    const double* x, Py_ssize_t x_rows,
    const double* z, Py_ssize_t z_rows,
    Py_ssize_t features,
    const double* params, Py_ssize_t param_count,
    double* out,
) noexcept nogil:
    """1 / (1 + ||x - z||^2 / sigma^2)"""
    cdef Py_ssize_t i, j, k
    cdef double squares, difference
    if param_count != 1 or params[0] <= 0:
        return 1
    for i in range(x_rows):
        for j in range(z_rows):
            squares = 0
            for k in range(features):
                difference = x[i * features + k] - z[j * features + k]
                squares += difference * difference
            out[i * z_rows + j] = 1 / (1 + squares / (params[0] * params[0]))
    return 0


# The compiler now checks the signature.
cdef block_kernel checked = cauchy
