# The type of a function for pylinclf.kernels.Compiled.
#
# It sets out[i * z_rows + j] = k(x[i], z[j]), where x and z hold dense rows of `features` values,
# one after another. Many threads call it at once. It returns 0, or any other status to fail the fit.
ctypedef int (*block_kernel)(
    const double* x, Py_ssize_t x_rows,
    const double* z, Py_ssize_t z_rows,
    Py_ssize_t features,
    const double* params, Py_ssize_t param_count,
    double* out,
) noexcept nogil
