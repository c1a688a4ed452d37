"""The tree of fronts that a minimum-degree order gives, and the pattern that it fills."""

include "common.pxi"
include "edges.pxi"


cdef inline double front_seconds(double own, double boundary) noexcept nogil:
    # Calls, flops, passing the update on, and reading the factors in a dozen solves.
    cdef double size = own + boundary
    cdef double flops = 2 * (size * size * size - boundary * boundary * boundary) / 3
    return 4e-6 + 1.5e-11 * flops + 1e-9 * boundary * boundary + 4e-9 * own * (size + boundary)


def arrange(
    int32_t[::1] front, int32_t[::1] parent, int32_t[::1] own, int32_t[::1] boundary, bint coarse
):
    """Number fronts and vertices in postorder. Spoils its arguments.

    With `coarse`, a front joins its parent wherever one dense block is cheaper than two. Returns
    each vertex's new number, each front's first vertex, and each front's parent.
    """
    cdef Py_ssize_t f, v, above, count = parent.shape[0], kept = 0
    cdef int32_t[::1] number = np.empty(count, np.int32), end = np.empty(count + 1, np.int32)
    cdef int32_t[::1] size = np.zeros(count + 1, np.int32)
    with nogil:
        for f in range(count):
            above = count if parent[f] < 0 else parent[f]
            if coarse and above < count and front_seconds(own[f] + own[above], boundary[above]) < (
                front_seconds(own[f], boundary[f]) + front_seconds(own[above], boundary[above])
            ):
                own[above], own[f] = own[above] + own[f], 0
            size[f] += own[f] > 0
            size[above] += size[f]
        kept = end[count] = size[count]
    result = (
        np.empty(front.shape[0], np.int32), np.zeros(kept + 2, np.int64), np.empty(kept, np.int32),
    )
    cdef int32_t[::1] rank = result[0], new_parent = result[2]
    cdef int64_t[::1] first = result[1]
    with nogil:
        for f in range(count - 1, -1, -1):
            above = count if parent[f] < 0 else parent[f]
            end[f] = end[above] - (own[f] > 0)
            end[above] -= size[f]
            number[f] = end[f] if own[f] else number[above]
            if own[f]:
                new_parent[number[f]] = number[above] if above < count else -1
                first[number[f] + 2] = own[f]
        for f in range(kept):
            first[f + 2] += first[f + 1]
        for v in range(front.shape[0]):
            rank[v] = first[number[front[v]] + 1]
            first[number[front[v]] + 1] += 1
    return result[0], result[1][:kept + 1], result[2]


def boundaries(
    graph, rank, const int32_t[::1] vertex, const int64_t[::1] first, const int32_t[::1] parent
):
    """For each front, the sorted later vertices that it touches, as CSR."""
    cdef Edges g = edges_of(graph)
    cdef Py_ssize_t j, e, f, count = parent.shape[0]
    cdef const int32_t[::1] home = np.repeat(np.arange(count, dtype=np.int32), np.diff(first))[rank]
    cdef int32_t[::1] seen = np.full(count, -1, np.int32)
    cdef IntList pairs = IntList()
    starts = np.zeros(count + 2, np.int64)
    cdef int64_t[::1] start = starts
    with nogil:
        # A vertex bounds every front on the way up from an earlier neighbour's to its own.
        for j in range(g.n):
            for e in range(g.start[vertex[j]], g.start[vertex[j] + 1]):
                f = home[g.head[e]]
                while f < home[vertex[j]] and seen[f] != j:
                    pairs.append_pair(f, j)
                    start[f + 2] += 1
                    seen[f], f = j, parent[f]
        for f in range(count):
            start[f + 2] += start[f + 1]
    cdef const int32_t[::1] found = pairs.array()
    heads = np.empty(found.shape[0] // 2, np.int32)
    cdef int32_t[::1] head = heads
    with nogil:
        for e in range(head.shape[0]):
            head[start[found[2 * e] + 1]] = found[2 * e + 1]
            start[found[2 * e] + 1] += 1
    return starts[:count + 1], heads


def filled_pattern(const int64_t[::1] first, boundary):
    """Each vertex's later neighbours when its turn comes, sorted, and the transpose of that."""
    cdef Edges bounds = edges_of(boundary)
    cdef Py_ssize_t f, v, j, e, n = first[bounds.n], size = 0
    for f in range(bounds.n):
        v = first[f + 1] - first[f]
        size += v * (v - 1) // 2 + v * (bounds.start[f + 1] - bounds.start[f])
    starts, heads = np.zeros((2, n + 2), np.int64), np.empty((2, size), np.int32)
    cdef int64_t[::1] start = starts[0], below_start = starts[1]
    cdef int32_t[::1] head = heads[0], below = heads[1]
    with nogil:
        e = 0
        for f in range(bounds.n):
            for v in range(first[f], first[f + 1]):
                for j in range(v + 1, first[f + 1]):
                    head[e], e = j, e + 1
                for j in range(bounds.start[f], bounds.start[f + 1]):
                    head[e], e = bounds.head[j], e + 1
                start[v + 1] = e
        for e in range(size):
            below_start[head[e] + 2] += 1
        for v in range(n):
            below_start[v + 2] += below_start[v + 1]
        for v in range(n):
            for e in range(start[v], start[v + 1]):
                below[below_start[head[e] + 1]] = v
                below_start[head[e] + 1] += 1
    return (starts[0, :n + 1], heads[0]), (starts[1, :n + 1], heads[1])


def first_descendants(const int32_t[::1] parent):
    """The first front of each front's subtree."""
    result = np.arange(parent.shape[0], dtype=np.int32)
    cdef int32_t[::1] lowest = result
    cdef Py_ssize_t f
    for f in range(parent.shape[0]):
        if parent[f] >= 0:
            lowest[parent[f]] = min(lowest[parent[f]], lowest[f])
    return result
