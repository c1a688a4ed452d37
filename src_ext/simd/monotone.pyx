"""Isotonic regression of an embedding's distances on the order of their dissimilarities.

A pair j < i is packed as i << 16 | j. `tied[e]` says that pair e + 1 has the same dissimilarity.
"""

from libc.math cimport sqrt

include "common.pxi"
include "simd.pxi"
include "sorting.pxi"


cdef inline Py_ssize_t place_of(uint32_t pair) noexcept nogil:
    return (<Py_ssize_t>(pair >> 16) * (<Py_ssize_t>(pair >> 16) - 1) >> 1) + (pair & 0xffff)


def pool(
    const double[:, ::1] points, uint32_t[::1] pairs, const uint8_t[::1] tied,
    const double[::1] weights, bint primary,
):
    """Pool adjacent violators in a run of pairs that splits no tie.

    Tied pairs are pooled at once or, if `primary`, reordered by distance. Returns the blocks'
    weighted sums, weights and lengths, and the weighted sum of the squared distances.
    """
    cdef Py_ssize_t e, c, first = 0, top = 0, count = pairs.shape[0], size = 0
    cdef Arena arena = Arena()
    cdef double* distance = <double*>arena.take(count, 8)
    blocks = np.empty((3, count + 1))
    cdef double[::1] sums = blocks[0], masses = blocks[1], lengths = blocks[2]
    cdef double gap, square, weight, total = 0, mass = 0, squares = 0
    with nogil:
        for e in range(count):
            square = 0
            for c in range(points.shape[1]):
                gap = points[pairs[e] >> 16, c] - points[pairs[e] & 0xffff, c]
                square += gap * gap
            distance[e] = sqrt(square)
        for e in range(count * primary):
            if not tied[e]:
                if e > first:
                    sort_first(distance + first, <int32_t*>&pairs[first], e + 1 - first, count)
                first = e + 1
        sums[0], masses[0] = -1, 1  # a floor that nothing violates
        for e in range(count):
            weight = 1 if weights is None else weights[place_of(pairs[e])]
            total, mass, size = total + weight * distance[e], mass + weight, size + 1
            squares += weight * distance[e] * distance[e]
            if tied[e] and not primary:
                continue
            while sums[top] * mass > total * masses[top]:
                total, mass = total + sums[top], mass + masses[top]
                size, top = size + <Py_ssize_t>lengths[top], top - 1
            top += 1
            sums[top], masses[top], lengths[top] = total, mass, size
            total, mass, size = 0, 0, 0
    return blocks[:, 1:top + 1].copy(), squares


def spread(
    const uint32_t[::1] pairs, const double[::1] values, const double[::1] lengths, real[::1] out
):
    """Give each block's value to its pairs, in their places in the lower triangle."""
    cdef Py_ssize_t b, e, first = 0
    with nogil:
        for b in range(values.shape[0]):
            for e in range(first, first + <Py_ssize_t>lengths[b]):
                out[place_of(pairs[e])] = <real>values[b]
            first += <Py_ssize_t>lengths[b]
