"""Gaussian elimination in the min-plus semiring (customisable contraction hierarchies).

Vertices are numbered in their order of elimination. Row p of the filled pattern lists p's later
neighbours, sorted; they form a clique. `up` has the lengths from p and `down` those to p.
"""

include "common.pxi"
include "edges.pxi"


cdef void shorten_through_earlier(
    Py_ssize_t u, Edges* g, Edges* fill, Edges* below, const int64_t* place, double* length,
    const double* opposite, double* row,
) noexcept nogil:
    # place[p] is where u stands in the row of an earlier neighbour p.
    cdef Py_ssize_t e, i, p
    cdef double to_p
    cdef const int32_t* head = fill.head
    for e in range(fill.start[u], fill.start[u + 1]):
        row[head[e]] = INFINITY
    for e in range(g.start[u], g.start[u + 1]):
        row[g.head[e]] = g.weight[e]
    for i in range(below.start[u], below.start[u + 1]):
        p = below.head[i]
        to_p = opposite[place[p]]
        for e in range(place[p] + 1, fill.start[p + 1]):
            row[head[e]] = min(row[head[e]], to_p + length[e])
    for e in range(fill.start[u], fill.start[u + 1]):
        length[e] = row[head[e]]


cdef void shorten_through_later(
    Py_ssize_t p, Edges* fill, double* length, const double* opposite, uint8_t* needed,
    double* row,
) noexcept nogil:
    # Later rows already hold true distances. Make p's true, and mark the edges that were.
    # `row` is infinite outside p's neighbours on entry and on return.
    cdef Py_ssize_t e, i, u, stop
    cdef double even, odd
    cdef const int32_t* head = fill.head
    cdef double* best = row + fill.n
    for i in range(fill.start[p], fill.start[p + 1]):
        row[head[i]] = best[head[i]] = length[i]
    for i in range(fill.start[p], fill.start[p + 1]):
        u = head[i]
        even, odd, stop = best[u], INFINITY, fill.start[u + 1]
        for e in range(fill.start[u], stop - 1, 2):
            even = min(even, row[head[e]] + opposite[e])
            odd = min(odd, row[head[e + 1]] + opposite[e + 1])
        if stop > fill.start[u]:
            odd = min(odd, row[head[stop - 1]] + opposite[stop - 1])
        needed[i] = length[i] < INFINITY and length[i] <= min(even, odd)
        length[i] = min(even, odd)
        if needed[i]:
            for e in range(fill.start[u], stop):
                best[head[e]] = min(best[head[e]], length[i] + length[e])
    for i in range(fill.start[p], fill.start[p + 1]):
        row[head[i]] = INFINITY


def customize(forward, backward, filled, transposed):
    """Return `(lengths, needed)` of the filled edges: upward, then downward if that differs.

    `backward` is `forward` itself for an undirected graph. An edge is needed unless a path
    through another later vertex is strictly shorter.
    """
    cdef Edges graphs[2]
    graphs[0], graphs[1] = edges_of(forward), edges_of(backward)
    cdef Edges fill = edges_of(filled), below = edges_of(transposed)
    cdef Py_ssize_t u, i, way, work = 0, ways = 1 if backward is forward else 2
    lengths = np.empty((ways, fill.start[fill.n] + 1))  # so that an empty row has an address
    marks = np.empty(lengths.shape, np.uint8)
    cdef double[:, ::1] length = lengths
    cdef uint8_t[:, ::1] needed = marks
    cdef int64_t[::1] place = filled[0].copy()
    cdef double[::1] row = np.empty(2 * fill.n)
    with nogil:
        for u in range(fill.n):
            for way in range(ways):
                shorten_through_earlier(
                    u, &graphs[way], &fill, &below, &place[0], &length[way, 0],
                    &length[ways - 1 - way, 0], &row[0],
                )
            for i in range(below.start[u], below.start[u + 1]):
                place[below.head[i]] += 1
            work += (fill.start[u + 1] - fill.start[u]) * (below.start[u + 1] - below.start[u])
            if work > 50_000_000:
                work = check_interrupt()
        row[:] = INFINITY
        for u in range(fill.n - 1, -1, -1):
            for way in range(ways):
                shorten_through_later(
                    u, &fill, &length[way, 0], &length[ways - 1 - way, 0], &needed[way, 0], &row[0]
                )
            work += (fill.start[u + 1] - fill.start[u]) * (fill.start[u + 1] - fill.start[u])
            if work > 50_000_000:
                work = check_interrupt()
    return list(zip(lengths[:, :fill.start[fill.n]], marks.view(bool)[:, :fill.start[fill.n]]))
