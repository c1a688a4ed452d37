"""Distances and inner products between the rows of sparse matrices, in float64."""

include "common.pxi"
include "edges.pxi"
include "norms.pxi"


cdef double merged(
    int norm, double p, Edges* x, Py_ssize_t i, Edges* y, Py_ssize_t j, double* gaps
) noexcept nogil:
    # Zeros add nothing, so this equals the exact distance between the dense rows.
    cdef Py_ssize_t a = x.start[i], b = y.start[j], count = 0
    cdef bint from_x, from_y
    while a < x.start[i + 1] and b < y.start[j + 1]:
        from_x, from_y = x.head[a] <= y.head[b], y.head[b] <= x.head[a]
        gaps[count] = from_x * x.weight[a] - from_y * y.weight[b]
        a, b, count = a + from_x, b + from_y, count + 1
    memcpy(gaps + count, x.weight + a, (x.start[i + 1] - a) * 8)
    count += x.start[i + 1] - a
    memcpy(gaps + count, y.weight + b, (y.start[j + 1] - b) * 8)
    return norm_of(norm, p, gaps, count + y.start[j + 1] - b)


def measure_edges(int norm, double p, queries, points, Py_ssize_t d, pattern, double[::1] out):
    """The exact distance along each edge of a pattern, from queries to points of d columns."""
    cdef Edges x = edges_of(queries), y = edges_of(points), g = edges_of(pattern)
    cdef Arena arena = Arena()
    cdef double* gaps = <double*>arena.take(d, 8)
    cdef Py_ssize_t i, e
    with nogil:
        for i in range(g.n):
            for e in range(g.start[i], g.start[i + 1]):
                out[e] = merged(norm, p, &x, i, &y, g.head[e], gaps)


def sum_rows(
    int norm, double p, rows, others, columns, const double[::1] sizes,
    const double[::1] other_sizes, double[:, ::1] out,
):
    """Compare rows with others, whose transpose is `columns`.

    The sizes are each row's distance from zero. The squared Euclidean and the cityblock distance
    are the two sizes less a sum over shared columns, unless that cancels.
    """
    cdef Edges x = edges_of(rows), y = edges_of(others), by_column = edges_of(columns)
    cdef Arena arena = Arena()
    cdef double* gaps = <double*>arena.take(by_column.n, 8)
    cdef Py_ssize_t i, j, e, f
    cdef double a, b, both
    cdef double* row
    with nogil:
        for i in range(x.n):
            row = &out[i, 0]
            if norm == CHEBYSHEV or norm == MINKOWSKI:
                for j in range(y.n):
                    row[j] = merged(norm, p, &x, i, &y, j, gaps)
                continue
            memset(row, 0, y.n * 8)
            for e in range(x.start[i], x.start[i + 1]):
                a = x.weight[e]
                for f in range(by_column.start[x.head[e]], by_column.start[x.head[e] + 1]):
                    b = by_column.weight[f]
                    if norm == CITYBLOCK:
                        row[by_column.head[f]] += (fabs(a) + fabs(b) - fabs(a - b)) / 2
                    else:
                        row[by_column.head[f]] += a * b
            if norm != DOT:
                for j in range(y.n):
                    both = sizes[i] + other_sizes[j]
                    row[j] = both - 2 * row[j]
                    if row[j] < 1e-3 * both:
                        row[j] = merged(norm, p, &x, i, &y, j, gaps)


def column_moments(rows, const double[::1] weights, Py_ssize_t d):
    """For each column, the weighted sums over its stored entries of 1, x and x**2."""
    cdef Edges x = edges_of(rows)
    result = np.zeros((d, 3))
    cdef double[:, ::1] sums = result
    cdef Py_ssize_t i, e
    cdef double value
    with nogil:
        for i in range(x.n):
            for e in range(x.start[i], x.start[i + 1]):
                value = x.weight[e]
                sums[x.head[e], 0] += weights[i]
                sums[x.head[e], 1] += weights[i] * value
                sums[x.head[e], 2] += weights[i] * value * value
    return np.ascontiguousarray(result.T)
