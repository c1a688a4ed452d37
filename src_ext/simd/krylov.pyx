"""The steps of block Lanczos and of L-BFGS between two calls to the operator.

Vectors are rows, padded with zeros to a multiple of 8.
"""

from libc.math cimport sqrt

include "common.pxi"
include "simd.pxi"
include "level1.pxi"

cdef enum:
    STRIP = 512  # columns at a time, so that the block stays in cache
    TALL = 4  # a tile in registers: rows of the basis, by rows of the block
    WIDE = 2 + 2 * (DLANES // 8)

cdef struct Basis:
    double* rows
    Py_ssize_t stride, size, width  # the block is the `width` rows after the first `size`
    double* overlap  # width x size


cdef inline void add_overlaps(
    Py_ssize_t tall, Py_ssize_t wide, Py_ssize_t count, Py_ssize_t stride, const double* old,
    const double* new, double* overlap, Py_ssize_t size,
) noexcept nogil:
    # The products of `tall` rows of the basis with `wide` rows of the block.
    cdef Py_ssize_t j, r, c
    cdef vd sums[TALL * WIDE]
    for r in range(tall * wide):
        sums[r] = dsplat(0)
    for j from 0 <= j < count by DLANES:
        for r in range(tall):
            for c in range(wide):
                sums[c * tall + r] = vfma(
                    vwiden(old + r * stride + j), vwiden(new + c * stride + j), sums[c * tall + r]
                )
    for c in range(wide):
        for r in range(tall):
            overlap[c * size + r] += vsum(sums[c * tall + r])


cdef inline void remove_overlaps(
    Py_ssize_t tall, Py_ssize_t wide, Py_ssize_t count, Py_ssize_t stride, const double* old,
    double* new, const double* overlap, Py_ssize_t size,
) noexcept nogil:
    cdef Py_ssize_t j, r, c
    cdef vd factors[TALL * WIDE]
    cdef vd along[TALL]
    cdef vd rest
    for c in range(wide):
        for r in range(tall):
            factors[c * tall + r] = dsplat(-overlap[c * size + r])
    for j from 0 <= j < count by DLANES:
        for r in range(tall):
            along[r] = vwiden(old + r * stride + j)
        for c in range(wide):
            rest = vwiden(new + c * stride + j)
            for r in range(tall):
                rest = vfma(factors[c * tall + r], along[r], rest)
            vnarrow(new + c * stride + j, rest)


cdef inline void sweep(
    bint removing, Py_ssize_t tall, Basis* basis, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    # One strip of `tall` rows of the basis, against the whole block.
    cdef Py_ssize_t c = 0, stride = basis.stride, size = basis.size
    cdef Py_ssize_t count = min(STRIP, stride - column)
    cdef double* old = basis.rows + row * stride + column
    cdef double* new
    cdef double* overlap
    while c < basis.width:
        new, overlap = basis.rows + (size + c) * stride + column, basis.overlap + c * size + row
        if c + WIDE <= basis.width:
            if removing:
                remove_overlaps(tall, WIDE, count, stride, old, new, overlap, size)
            else:
                add_overlaps(tall, WIDE, count, stride, old, new, overlap, size)
            c += WIDE
        else:
            if removing:
                remove_overlaps(tall, 1, count, stride, old, new, overlap, size)
            else:
                add_overlaps(tall, 1, count, stride, old, new, overlap, size)
            c += 1


cdef void subtract(Basis* basis, Py_ssize_t first, Py_ssize_t last, double* total) noexcept nogil:
    # Remove from the block its parts along rows first:last, and add their sizes to `total`.
    cdef Py_ssize_t j, r, removing, whole = last - (last - first) % TALL
    memset(basis.overlap, 0, basis.width * basis.size * 8)
    for removing in range(2):
        for j from 0 <= j < basis.stride by STRIP:
            for r from first <= r < whole by TALL:
                sweep(removing, TALL, basis, r, j)
            for r in range(whole, last):
                sweep(removing, 1, basis, r, j)
    for r in range(basis.width * basis.size * (total != NULL)):
        total[r] += basis.overlap[r]


def extend(double[:, ::1] rows, Py_ssize_t n, Py_ssize_t size, Py_ssize_t width, Py_ssize_t recent):
    """Make the block after the first `size` rows orthonormal to them, at random if it lacks rank.

    Most of it lies along row 0 and the rows from `recent` on. Returns C and L for which it was
    C @ rows[:size] + L @ rows[size:size + width].
    """
    along, across = np.zeros((width, size)), np.eye(width)
    cdef double[:, ::1] total = along, mix = across
    cdef Arena arena = Arena()
    cdef Basis basis = Basis(&rows[0, 0], rows.shape[1], size, width, NULL)
    basis.overlap = <double*>arena.take(width * size, 8)
    cdef double* lengths = <double*>arena.take(width, 8)
    cdef double* x
    cdef double share, length
    cdef Py_ssize_t c, other, r, done = 0
    cdef uint64_t state = size
    cdef bint again = True
    with nogil:
        subtract(&basis, 0, 1, &total[0, 0])
        subtract(&basis, recent, size, &total[0, 0])
        while again and done < 30:
            for c in range(width):
                lengths[c] = sqrt(dot(&rows[size + c, 0], &rows[size + c, 0], n))
            subtract(&basis, 0, size, NULL if done else &total[0, 0])
            again = False
            for c in range(width):
                x = &rows[size + c, 0]
                for other in range(c):
                    share = dot(x, &rows[size + other, 0], n)
                    add_scaled(x, -share, &rows[size + other, 0], n)
                    for r in range(width):
                        mix[r, other] += mix[r, c] * share
                length = sqrt(dot(x, x, n))
                again |= not length > lengths[c] / 2  # what cancelled has magnified the rounding
                if length < (1e-8 if done else 1e-150):
                    fill_at_random(x, n, &state)
                    length, again = 0, True
                rescale(x, 1 / (length if length else sqrt(dot(x, x, n))), n)
                for r in range(width):
                    mix[r, c] *= length
            done += 1
    return along, across


def quasi_newton(const double[:, :, ::1] pairs, Py_ssize_t count, double[::1] x):
    """Multiply x by the inverse Hessian that the last steps and their changes of gradient imply.

    Of `count` such pairs so far, number i is `pairs[i % len(pairs)]`.
    """
    cdef Py_ssize_t i, at, n = x.shape[0], kept = min(count, pairs.shape[0])
    cdef Arena arena = Arena()
    cdef double* shares = <double*>arena.take(2 * kept, 8)
    cdef double* bends = shares + kept
    with nogil:
        for i in range(kept):
            at = (count - 1 - i) % pairs.shape[0]
            bends[i] = dot(&pairs[at, 0, 0], &pairs[at, 1, 0], n)
            shares[i] = dot(&pairs[at, 0, 0], &x[0], n) / bends[i]
            add_scaled(&x[0], -shares[i], &pairs[at, 1, 0], n)
        at = (count - 1) % pairs.shape[0]
        rescale(&x[0], bends[0] / dot(&pairs[at, 1, 0], &pairs[at, 1, 0], n), n)
        for i in range(kept - 1, -1, -1):
            at = (count - 1 - i) % pairs.shape[0]
            shares[i] -= dot(&pairs[at, 1, 0], &x[0], n) / bends[i]
            add_scaled(&x[0], shares[i], &pairs[at, 0, 0], n)
