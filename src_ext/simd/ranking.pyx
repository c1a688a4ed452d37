"""Exact distances to given candidates, and choosing the nearest of them."""

include "common.pxi"
include "simd.pxi"
include "edges.pxi"
include "norms.pxi"
include "exact.pxi"
include "sorting.pxi"


def measure_edges(int norm, double p, queries, points, pattern, double[::1] out):
    """The distance along each edge of a pattern, whose rows are queries and columns points."""
    cdef Rows x = rows_of(queries), y = rows_of(points)
    cdef Edges g = edges_of(pattern)
    cdef Arena arena = Arena()
    cdef double* query = <double*>arena.take(2 * x.d, 8)
    cdef Py_ssize_t i, e
    with nogil:
        for i in range(g.n):
            read_row(&x, i, query)
            e = g.start[i]
            if e < g.start[i + 1]:
                exact_distances(norm, p, query, &y, g.head + e, g.start[i + 1] - e, &out[e])


def measure_all(
    int norm, double p, queries, points, Py_ssize_t first, Py_ssize_t last, double[:, ::1] out
):
    """The distance from each query to the points first:last, into those columns."""
    cdef Rows x = rows_of(queries), y = rows_of(points)
    cdef Arena arena = Arena()
    cdef double* query = <double*>arena.take(2 * x.d, 8)
    cdef int32_t index[128]
    cdef Py_ssize_t i, j, count
    with nogil:
        for j in range(first, last, 128):
            count = min(128, last - j)
            for i in range(count):
                index[i] = j + i
            for i in range(x.n):
                if j == first or x.n > 1:
                    read_row(&x, i, query)
                exact_distances(norm, p, query, &y, index, count, &out[i, j])


def select(
    const real[:, ::1] block, Py_ssize_t own, double[:, ::1] distances, int64_t[:, ::1] indices
):
    """The least entries of each row, which are finite. Row i skips column own + i if own >= 0."""
    cdef Py_ssize_t i, j, at, count, k = distances.shape[1], n = block.shape[1]
    cdef Py_ssize_t capacity = 2 * k + DLANES
    cdef Arena arena = Arena()
    cdef double* distance = <double*>arena.take(capacity + DLANES, 8)
    cdef int32_t* index = <int32_t*>arena.take(capacity + DLANES, 4)
    cdef const real* row
    cdef double limit
    cdef unsigned int found
    with nogil:
        for i in range(block.shape[0]):
            row, limit, count = &block[i, 0], INFINITY, 0
            for j from 0 <= j < n by DLANES:
                if j + DLANES <= n:
                    found = lanes_lt(vwiden(row + j), dsplat(limit))
                else:
                    found = (1 << (n - j)) - 1
                while found:
                    at = j + lowest_bit(found)
                    found &= found - 1
                    distance[count], index[count] = row[at], at
                    count += own < 0 or at != own + i
                if count >= capacity:
                    sort_first(distance, index, count, k)
                    limit, count = distance[k - 1], k
            sort_first(distance, index, count, k)
            for j in range(k):
                distances[i, j], indices[i, j] = distance[j], index[j]


def sort_rows(const int64_t[::1] start, int32_t[::1] head, double[::1] weight, Py_ssize_t wanted):
    """Put the `wanted` nearest edges of each row at its front, in order."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(start.shape[0] - 1):
            if start[i] < start[i + 1]:
                sort_first(&weight[start[i]], &head[start[i]], start[i + 1] - start[i], wanted)


def excess_ranks(const real[:, ::1] block, Py_ssize_t own, const int64_t[:, ::1] indices):
    """Sum how far past k the k given columns of each row rank in it, by value, then index.

    Row i's own column, own + i, does not count.
    """
    cdef Py_ssize_t i, t, j, at, rank, total = 0, k = indices.shape[1], n = block.shape[1]
    cdef const real* row
    cdef real value
    cdef int32_t nearer
    with nogil:
        for i in range(block.shape[0]):
            row = &block[i, 0]
            for t in range(k):
                at, nearer = indices[i, t], 0
                value = row[at]
                for j in range(at):
                    nearer += row[j] <= value
                for j in range(at + 1, n):
                    nearer += row[j] < value
                rank = 1 + nearer - (
                    row[own + i] <= value if own + i < at else row[own + i] < value
                )
                total += max(rank - k, 0)
    return total
