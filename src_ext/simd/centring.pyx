"""Centre rows block by block, and take their scatter while they are in cache."""

from libc.math cimport fabs, frexp, ldexp, sqrt

include "common.pxi"
include "lapack.pxi"
include "simd.pxi"
include "level1.pxi"


def shift_rows(const real[:, ::1] X, const double[::1] origin, double scale, real2[:, ::1] out):
    """Write (X - origin) * scale, and zeros in any further columns."""
    cdef Py_ssize_t i, j, d = X.shape[1]
    cdef const real* row
    cdef real2* target
    with nogil:
        for i in range(X.shape[0]):
            row = &X[i, 0]
            target = &out[i, 0]
            for j in range(d):
                target[j] = <real2>((row[j] - origin[j]) * scale)
            for j in range(d, out.shape[1]):
                target[j] = 0


def unit_rows(const real[:, ::1] X, bint centred, real2[:, ::1] out):
    """Scale rows to unit length, centred first if asked. One more column marks zero rows."""
    cdef Py_ssize_t i, j, d = X.shape[1]
    cdef Arena arena = Arena()
    cdef double* row = <double*>arena.zeros(2 * padded(d), 8)
    cdef double* ones = row + padded(d)
    cdef double size, shift
    cdef int exponent
    for j in range(d):
        ones[j] = 1
    with nogil:
        for i in range(X.shape[0]):
            for j in range(d):
                row[j] = X[i, j]
            if not 1e-200 < dot(row, row, d) < 1e200:  # a power of two changes no digit
                size = 0
                for j in range(d):
                    size = max(size, fabs(row[j]))
                frexp(size, &exponent)
                for j in range(d):
                    row[j] = ldexp(row[j], -exponent)
            if centred:
                shift = row[0]  # a constant row becomes exactly zero
                add_scaled(row, -shift, ones, d)
                add_scaled(row, -dot(row, ones, d) / d, ones, d)
            size = sqrt(dot(row, row, d))
            out[i, d], size = size == 0, size if size else 1
            for j in range(d):
                out[i, j] = <real2>(row[j] / size)


cdef void centre_run(
    const real* X, Py_ssize_t d, const int64_t* rows, Py_ssize_t count, const double* weights,
    double scale, double* shift, real2* out,
) noexcept nogil:
    # Measuring from the run's first row leaves a constant column exactly zero.
    cdef const real* anchor = X + rows[0] * d
    cdef const real* row
    cdef Py_ssize_t i, j
    cdef double weight, total = 0
    memset(shift, 0, d * 8)
    for i in range(count):
        row = X + rows[i] * d
        weight = 1 if weights == NULL else weights[rows[i]]
        total += weight
        for j in range(d):
            shift[j] += weight * ((<double>row[j] - anchor[j]) * scale)
    for j in range(d):
        shift[j] /= total
    for i in range(count):
        row = X + rows[i] * d
        weight = 1 if weights == NULL else sqrt(weights[rows[i]])
        for j in range(d):
            out[i * d + j] = <real2>(weight * ((<double>row[j] - anchor[j]) * scale - shift[j]))


def centre_runs(
    const real[:, ::1] X, const int64_t[::1] rows, const int64_t[::1] starts,
    const double[::1] weights, double scale, double[:, ::1] shifts, real2[:, ::1] out,
):
    """Centre each run of `rows`, scale it, and multiply it by the roots of its weights.

    `shifts` gets each run's mean, measured from its first row and scaled.
    """
    cdef Py_ssize_t r
    cdef const double* weight = NULL
    if weights is not None:
        weight = &weights[0]
    with nogil:
        for r in range(starts.shape[0] - 1):
            centre_run(
                &X[0, 0], X.shape[1], &rows[starts[r]], starts[r + 1] - starts[r], weight, scale,
                &shifts[r, 0], &out[starts[r] - starts[0], 0],
            )


def add_scatter(const real[:, ::1] block, double[:, ::1] scatter, float[:, ::1] scratch):
    """Add block' block to the lower triangle. A float32 block needs `scratch` of that shape."""
    cdef blas_int d = block.shape[1], count = block.shape[0]
    cdef Py_ssize_t i, j
    cdef real one = 1, zero = 0
    cdef real* rows = <real*>&block[0, 0]
    with nogil:
        if real is double:
            blas.dsyrk("U", "N", &d, &count, &one, rows, &d, &one, &scatter[0, 0], &d)
        else:
            blas.ssyrk("U", "N", &d, &count, &one, rows, &d, &zero, &scratch[0, 0], &d)
            for i in range(d):
                for j in range(i + 1):
                    scatter[i, j] += scratch[i, j]


def column_sums(
    const real[:, ::1] X, const double[::1] origin, double scale, const double[::1] weights
):
    """The weighted sums of (X - origin) * scale and of its squares, by column."""
    result = np.zeros((2, X.shape[1]))
    cdef double[::1] total = result[0], squares = result[1]
    cdef Py_ssize_t i, j
    cdef double gap, weight
    with nogil:
        for i in range(X.shape[0]):
            weight = 1 if weights is None else weights[i]
            for j in range(X.shape[1]):
                gap = (X[i, j] - origin[j]) * scale
                total[j] += weight * gap
                squares[j] += weight * gap * gap
    return result
