"""Serial preparation of graphs."""

from libc.math cimport fabs

include "common.pxi"
include "edges.pxi"


def group(Py_ssize_t n, const int32_t[:] tails, const int32_t[:] heads, const double[:] weights):
    """A stable counting sort of edges by tail."""
    cdef Py_ssize_t e, u
    result = np.zeros(n + 2, np.int64), np.empty(tails.shape[0], np.int32), np.empty(tails.shape[0])
    cdef int64_t[::1] start = result[0]
    cdef int32_t[::1] head = result[1]
    cdef double[::1] weight = result[2]
    with nogil:
        for e in range(tails.shape[0]):
            start[tails[e] + 2] += 1
        for u in range(n):
            start[u + 2] += start[u + 1]
        for e in range(tails.shape[0]):
            u = tails[e] + 1
            head[start[u]], weight[start[u]] = heads[e], weights[e]
            start[u] += 1
    return result[0][:n + 1], result[1], result[2]


def simplify(graph, bint forward, bint backward):
    """The edges, their reverses or both, without loops, infinite edges or longer parallel ones."""
    cdef Edges g = edges_of(graph)
    cdef Py_ssize_t u, v, e, first, size = 0
    starts = np.zeros(g.n + 2, np.int64)
    heads = np.empty(g.start[g.n] * (forward + backward), np.int32)
    weights = np.empty(len(heads))
    cdef int64_t[::1] start = starts
    cdef int32_t[::1] head = heads
    cdef double[::1] weight = weights
    cdef int64_t[::1] seen_at = np.full(g.n, -1, np.int64)
    with nogil:
        for u in range(g.n):
            start[u + 2] += forward * (g.start[u + 1] - g.start[u])
        for e in range(backward * g.start[g.n]):
            start[g.head[e] + 2] += 1
        for u in range(g.n):
            start[u + 2] += start[u + 1]
        for u in range(g.n):
            for e in range(g.start[u], g.start[u + 1]):
                v = g.head[e]
                if forward:
                    head[start[u + 1]], weight[start[u + 1]] = v, g.weight[e]
                    start[u + 1] += 1
                if backward:
                    head[start[v + 1]], weight[start[v + 1]] = u, g.weight[e]
                    start[v + 1] += 1
        for u in range(g.n):
            first, start[u] = start[u], size
            for e in range(first, start[u + 1]):
                v = head[e]
                if seen_at[v] >= start[u]:
                    weight[seen_at[v]] = min(weight[seen_at[v]], weight[e])
                elif v != u and weight[e] < INFINITY:
                    seen_at[v], head[size], weight[size] = size, v, weight[e]
                    size += 1
        start[g.n] = size
    return starts[:g.n + 1], heads[:size], weights[:size]


def potentials(graph):
    """Bellman-Ford from a source joined to every vertex; None if a cycle is negative."""
    cdef Edges g = edges_of(graph)
    cdef Py_ssize_t u, v, e, work = 0
    cdef double through
    cdef bint changed = True
    result = np.zeros(g.n)
    cdef double[::1] height = result
    cdef int64_t[::1] hops = np.zeros(g.n, np.int64)
    cdef uint8_t[::1] active = np.ones(g.n, np.uint8)
    cdef Py_ssize_t step, sweep = 0
    with nogil:
        while changed:
            changed = False
            sweep += 1
            for step in range(g.n):
                u = step if sweep & 1 else g.n - 1 - step
                if not active[u]:
                    continue
                active[u] = False
                for e in range(g.start[u], g.start[u + 1]):
                    v, through = g.head[e], height[u] + g.weight[e]
                    # The margin keeps rounding from making a zero cycle negative.
                    if through < height[v] - 1e-15 * (fabs(height[u]) + fabs(g.weight[e])):
                        height[v], hops[v], active[v], changed = through, hops[u] + 1, True, True
                        if hops[v] >= g.n:
                            with gil:
                                return None
            work += g.n + g.start[g.n]
            if work > 50_000_000:
                work = check_interrupt()
    return result


def ball_order(graph, const int32_t[::1] sources, Py_ssize_t size):
    """Reorder distinct sources so that each run of `size` lies close together."""
    cdef Edges g = edges_of(graph)
    cdef Py_ssize_t i, u, v, e, front, back, count = 0
    result = np.empty(sources.shape[0], np.int32)
    cdef int32_t[::1] order = result
    cdef uint8_t[::1] waiting = np.zeros(g.n, np.uint8)
    cdef int32_t[::1] queue = np.empty(g.n, np.int32)
    cdef int32_t[::1] seen_by = np.full(g.n, -1, np.int32)
    with nogil:
        for i in range(sources.shape[0]):
            waiting[sources[i]] = True
        for i in range(sources.shape[0]):
            if not waiting[sources[i]]:
                continue
            queue[0], seen_by[sources[i]], front, back = sources[i], i, 0, 1
            # The limit bounds the search where few of the vertices in reach are still waiting.
            while front < back and front < 16 * size * g.n // sources.shape[0]:
                u = queue[front]
                front += 1
                if waiting[u]:
                    waiting[u], order[count] = False, u
                    count += 1
                    if count % size == 0:
                        break
                for e in range(g.start[u], g.start[u + 1]):
                    v = g.head[e]
                    if seen_by[v] != i:
                        seen_by[v], queue[back] = i, v
                        back += 1
    return result
