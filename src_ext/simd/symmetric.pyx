"""The top eigenpairs of a symmetric matrix that fits in cache.

Householder reduction, bisection and inverse iteration, as in LAPACK. Here the reduction reads the
matrix once a step, and the other two take one eigenvalue in each lane.
"""

from libc.math cimport copysign, fabs, frexp, ldexp, sqrt

include "common.pxi"
include "simd.pxi"
include "level1.pxi"

cdef enum:
    ROWS = TILE_VECS

cdef double EPS = 2.0 ** -52


cdef void update_and_multiply(
    double* matrix, Py_ssize_t stride, Py_ssize_t size, const double* v, const double* w,
    const double* u, double* image,
) noexcept nogil:
    # matrix -= v w' + w v', then image = matrix u. Of the matrix, only the lower triangle and
    # the 8 x 8 blocks on the diagonal are kept.
    cdef Py_ssize_t i, j, r, edge
    cdef vd totals[ROWS]
    cdef vd vs[ROWS]
    cdef vd ws[ROWS]
    cdef vd us[ROWS]
    cdef vd entry, column, vj, wj, uj
    memset(image, 0, stride * 8)
    for i from 0 <= i < size by ROWS:
        edge = i - i % 8
        for r in range(ROWS):
            totals[r], us[r] = dsplat(0), dsplat(u[i + r])
            vs[r], ws[r] = dsplat(-v[i + r]), dsplat(-w[i + r])
        for j from 0 <= j < edge + 8 by DLANES:
            column, vj, wj, uj = vwiden(image + j), vwiden(v + j), vwiden(w + j), vwiden(u + j)
            for r in range(ROWS):
                entry = vfma(vs[r], wj, vfma(ws[r], vj, vwiden(matrix + (i + r) * stride + j)))
                vnarrow(matrix + (i + r) * stride + j, entry)
                totals[r], column = vfma(entry, uj, totals[r]), vfma(entry, us[r], column)
            if j < edge:
                vnarrow(image + j, column)
        for r in range(min(ROWS, size - i)):
            image[i + r] = vsum(totals[r])


cdef void reduce(
    double* matrix, Py_ssize_t n, double* diagonal, double* beside, double* work
) noexcept nogil:
    # To tridiagonal form, from the last row up. Row m is left holding the u of I - u u', and
    # `beside[m]` ties it to row m - 1.
    cdef Py_ssize_t m, stride = padded(n)
    cdef double* v = work
    cdef double* w = work + stride
    cdef double* image = work + 2 * stride
    cdef double* u
    cdef double length
    for m in range(n - 1, -1, -1):
        u = matrix + m * stride
        add_scaled(u, -v[m], w, m + 1)
        add_scaled(u, -w[m], v, m + 1)
        diagonal[m], v[m], w[m] = u[m], 0, 0
        memset(u + m, 0, (stride - m) * 8)
        length = sqrt(dot(u, u, m))
        if length > 1e-100:
            beside[m] = -copysign(length, u[m - 1])
            u[m - 1] -= beside[m]
            rescale(u, 1 / sqrt(length * fabs(u[m - 1])), m)
        else:
            rescale(u, 0, m)
        update_and_multiply(matrix, stride, m, v, w, u, image)
        add_scaled(image, -dot(image, u, m) / 2, u, m)
        memcpy(v, u, stride * 8)
        w, image = image, w


cdef void bisect(
    const double* diagonal, const double* beside, Py_ssize_t n, double bound, const vd* ranks,
    Py_ssize_t groups, vd* values, vd* work,
) noexcept nogil:
    # The negative pivots of T - x count the eigenvalues below x. A zero pivot does no harm.
    cdef vd* pivots = work
    cdef vd* counts = work + groups
    cdef vd square, zero = dsplat(0)
    cdef Py_ssize_t _, i, g
    for g in range(groups):
        values[g] = zero
    for _ in range(58):
        bound /= 2
        for g in range(groups):
            pivots[g], counts[g] = dsplat(1), zero
        for i in range(n):
            square = dsplat(beside[i] * beside[i] + 1e-200)
            for g in range(groups):
                pivots[g] = (dsplat(diagonal[i]) - values[g]) - square / pivots[g]
                counts[g] = counts[g] + vwhere(vlt(pivots[g], zero), dsplat(1), zero)
        for g in range(groups):
            values[g] = values[g] + vwhere(vle(counts[g], ranks[g]), dsplat(bound), dsplat(-bound))


cdef void solve_shifted(
    const double* diagonal, const double* beside, Py_ssize_t n, vd shift, double least, vd* x,
    vd* upper,
) noexcept nogil:
    # x = (T - shift)^-1 x, with row swaps, and with no pivot smaller than `least`.
    cdef vd zero = dsplat(0), here = dsplat(diagonal[0]) - shift, right = dsplat(beside[1])
    cdef vd below, middle, far, pivot, ratio, kept, other
    cdef vmask swap
    cdef Py_ssize_t i
    x[n] = x[n + 1] = zero
    for i in range(n):
        below, far = dsplat(beside[i + 1]), dsplat(beside[i + 2])
        middle = dsplat(diagonal[i + 1]) - shift
        swap = vlt(vabs(here), vabs(below))
        pivot = vwhere(swap, below, here)
        pivot = vwhere(vlt(vabs(pivot), dsplat(least)), dsplat(least), pivot)
        pivot = dsplat(1) / pivot
        upper[2 * i], upper[2 * i + 1] = vwhere(swap, middle, right), vwhere(swap, far, zero)
        ratio = vwhere(swap, here, below) * pivot
        kept, other = vwhere(swap, x[i + 1], x[i]), vwhere(swap, x[i], x[i + 1])
        x[i], x[i + 1] = kept * pivot, other - ratio * kept
        here = vwhere(swap, right, middle) - ratio * upper[2 * i]
        right = vwhere(swap, zero, far) - ratio * upper[2 * i + 1]
        upper[2 * i], upper[2 * i + 1] = upper[2 * i] * pivot, upper[2 * i + 1] * pivot
    x[n] = zero
    for i in range(n - 1, -1, -1):
        x[i] = x[i] - upper[2 * i + 1] * x[i + 2] - upper[2 * i] * x[i + 1]


cdef void orthonormalize(
    double* vectors, Py_ssize_t first, Py_ssize_t c, Py_ssize_t n
) noexcept nogil:
    # Vector c against those from `first` up to it.
    cdef double* x = vectors + c * padded(n)
    cdef double kept
    cdef Py_ssize_t _, other
    rescale(x, 1 / sqrt(dot(x, x, n)), n)
    for _ in range(3 * (first < c)):
        for other in range(first, c):
            add_scaled(x, -dot(x, vectors + other * padded(n), n), vectors + other * padded(n), n)
        kept = sqrt(dot(x, x, n))
        rescale(x, 1 / kept, n)
        if kept > 0.5:
            return


cdef bint iterate(
    const double* diagonal, const double* beside, Py_ssize_t n, double bound, const double* values,
    Py_ssize_t k, double* vectors, vd* work,
) noexcept nogil:
    # Inverse iteration. Returns whether every residual came down to rounding.
    cdef Py_ssize_t step, at, c, i, first, stride = padded(n)
    cdef double* lanes = <double*>work
    cdef double* x
    cdef double entry, squares, worst = 0
    cdef uint64_t state = 1
    for c in range(k):
        fill_at_random(vectors + c * stride, n, &state)
    for step in range(5):
        first = 0
        for at from 0 <= at < k by DLANES:
            for c in range(DLANES):
                for i in range(n):
                    lanes[i * DLANES + c] = vectors[min(at + c, k - 1) * stride + i]
            solve_shifted(
                diagonal, beside, n, vwiden(values + at), EPS * bound / 8, work, work + n + 2
            )
            for c in range(at, min(at + DLANES, k)):
                for i in range(n):
                    vectors[c * stride + i] = lanes[i * DLANES + c - at]
                while values[first] - values[c] > (1e-2 if step else 1e-8) * bound:
                    first += 1
                orthonormalize(vectors, first, c, n)
        worst = 0
        for c in range(k * (step > 0)):
            x, squares = vectors + c * stride, 0
            for i in range(n):
                entry = (diagonal[i] - values[c]) * x[i] + beside[i] * x[max(i - 1, 0)]
                entry += beside[i + 1] * x[min(i + 1, n - 1)]
                squares += entry * entry
            worst = squares if not squares <= worst and worst == worst else worst
        if step and sqrt(worst) <= 8 * EPS * bound:
            return True
    return False


def top_pairs(const double[:, :] matrix, Py_ssize_t k):
    """The k largest eigenvalues, their vectors as rows, and the least value; None if it fails.

    Reads the lower triangle.
    """
    cdef Py_ssize_t i, j, c, n = matrix.shape[0], stride = padded(n), lanes = padded(k + 1)
    cdef Arena arena = Arena()
    cdef double* square = <double*>arena.take(stride * stride, 8)
    cdef double* diagonal = <double*>arena.zeros(n + 1, 8)
    cdef double* beside = <double*>arena.zeros(n + 2, 8)
    cdef double* ranks = <double*>arena.zeros(lanes, 8)
    cdef double* values = <double*>arena.take(lanes, 8)
    cdef double* vectors = <double*>arena.zeros(k * stride, 8)
    cdef vd* work = <vd*>arena.zeros(3 * stride + 2 * lanes, sizeof(vd))
    cdef double* u
    cdef double largest = 0, bound = 0
    cdef int exponent
    cdef bint sound
    with nogil:
        memset(square + (stride - 8) * stride, 0, 64 * stride)
        for i in range(n):
            u = square + i * stride
            for j in range(i + 1):
                u[j] = matrix[i, j]
            for j in range(i + 1, padded(i + 1)):
                u[j] = matrix[j, i] if j < n else 0
            largest = max(largest, fabs(u[i]), sqrt(dot(u, u, i)))
        frexp(largest, &exponent)
        for i in range(n):
            rescale(square + i * stride, ldexp(1, -exponent), padded(i + 1))
        reduce(square, n, diagonal, beside, <double*>work)
        for i in range(n):
            bound = max(bound, fabs(diagonal[i]) + fabs(beside[i]) + fabs(beside[i + 1]), 0.25)
        for c in range(k):
            ranks[c] = n - 1 - c
        bisect(diagonal, beside, n, bound, <vd*>ranks, lanes // DLANES, <vd*>values, work)
        sound = iterate(diagonal, beside, n, bound, values, k, vectors, work)
        for i in range(1, n):
            u = square + i * stride
            for c in range(k):
                add_scaled(vectors + c * stride, -dot(u, vectors + c * stride, i), u, i)
        rescale(values, ldexp(1, exponent), lanes)
    if not (sound and 1e-140 < largest < 1e140):
        return None
    return np.array(<double[:k]>values), np.array(<double[:k, :stride]>vectors)[:, :n], values[k]
