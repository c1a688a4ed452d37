"""Centre rows block by block, and take their scatter while they are in cache."""

from libc.math cimport fabs, frexp, ldexp, sqrt

include "common.pxi"
include "lapack.pxi"
include "simd.pxi"
include "level1.pxi"


cdef double* repeated(Arena arena, const double[::1] origin, Py_ssize_t times) except NULL:
    cdef double* tiled = <double*>arena.take(times * origin.shape[0], 8)
    cdef Py_ssize_t at
    for at in range(times):
        memcpy(tiled + at * origin.shape[0], &origin[0], origin.shape[0] * 8)
    return tiled


cdef inline Py_ssize_t fold_of(Py_ssize_t d) noexcept nogil:
    # Narrow rows are taken so many at a time, as one long row that fills whole vectors.
    return 1 if d > 200 else 16 if d > 8 else 64


def shift_rows(const real[:, ::1] X, const double[::1] origin, double scale, real2[:, ::1] out):
    """Write (X - origin) * scale, and zeros in any further columns."""
    if origin.shape[0] != X.shape[1]:
        raise ValueError(f"The model's arrays do not have {X.shape[1]} columns.")
    cdef Py_ssize_t i, j, d = X.shape[1], fold = fold_of(d) if out.shape[1] == d else 1
    cdef Arena arena = Arena()
    cdef const double* tiled = repeated(arena, origin, fold)
    cdef const real* row
    cdef real2* target
    with nogil:
        for i from 0 <= i < X.shape[0] by fold:
            row = &X[i, 0]
            target = &out[i, 0]
            for j in range(d * min(fold, X.shape[0] - i)):
                target[j] = <real2>((row[j] - tiled[j]) * scale)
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


cdef void centre_adjacent(
    const real* X, Py_ssize_t d, Py_ssize_t count, double scale, double* shift, real2* out,
    double* work,
) noexcept nogil:
    # As `centre_run`, for unweighted rows that follow one another.
    cdef Py_ssize_t at, j, width = fold_of(d) * d, size = count * d
    cdef double* anchor = work
    cdef double* sums = work + width
    for at from 0 <= at < width by d:
        for j in range(d):
            anchor[at + j], sums[at + j] = X[j], 0
    for at from 0 <= at < size by width:
        for j in range(min(width, size - at)):
            sums[j] += (X[at + j] - anchor[j]) * scale
    memset(shift, 0, d * 8)
    for at from 0 <= at < width by d:
        for j in range(d):
            shift[j] += sums[at + j] / count
    for at from 0 <= at < width by d:
        memcpy(sums + at, shift, d * 8)
    for at from 0 <= at < size by width:
        for j in range(min(width, size - at)):
            out[at + j] = <real2>((X[at + j] - anchor[j]) * scale - sums[j])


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
    """Centre each rising run of `rows`, scale it, and multiply it by its weights' roots.

    `shifts` gets each run's mean, measured from its first row and scaled.
    """
    cdef Py_ssize_t r, count, d = X.shape[1]
    cdef Arena arena = Arena()
    cdef double* work = <double*>arena.take(2 * fold_of(d) * d, 8)
    cdef const double* weight = NULL
    cdef const int64_t* run
    cdef real2* target
    if weights is not None:
        weight = &weights[0]
    with nogil:
        for r in range(starts.shape[0] - 1):
            run, count = &rows[starts[r]], starts[r + 1] - starts[r]
            target = &out[starts[r] - starts[0], 0]
            if weight == NULL and run[count - 1] - run[0] == count - 1:
                centre_adjacent(&X[run[0], 0], d, count, scale, &shifts[r, 0], target, work)
            else:
                centre_run(&X[0, 0], d, run, count, weight, scale, &shifts[r, 0], target)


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
    cdef Py_ssize_t i, j, d = X.shape[1], fold = fold_of(d) if weights is None else 1
    result = np.zeros((2, fold * d))
    cdef double[:, ::1] sums = result
    cdef double* total = &sums[0, 0]
    cdef double* squares = &sums[1, 0]
    cdef Arena arena = Arena()
    cdef const double* tiled = repeated(arena, origin, fold)
    cdef const real* row
    cdef double gap, weight
    with nogil:
        for i from 0 <= i < X.shape[0] by fold:
            row, weight = &X[i, 0], 1 if weights is None else weights[i]
            for j in range(d * min(fold, X.shape[0] - i)):
                gap = (row[j] - tiled[j]) * scale
                total[j] += weight * gap
                squares[j] += weight * gap * gap
    return result.reshape(2, fold, d).sum(axis=1)
