"""Shortest paths in sparse graphs: from one source at a time, or from a batch at once."""

include "common.pxi"
include "simd.pxi"
include "edges.pxi"
include "dijkstra.pxi"
include "relaxation.pxi"

cdef enum:
    DEPTH = 2 * TILE_VECS  # vectors in a product's register tile
    NO_PREDECESSOR = -9999  # SciPy's mark

BATCH_SIZE = WIDTH


def dijkstra_rows(
    graph, const int32_t[::1] sources, const int64_t[::1] rows, real[:, ::1] out,
    int32_t[:, ::1] predecessors,
):
    """Write the distances from each source, and the predecessors unless None, to its row."""
    cdef Edges g = edges_of(graph)
    cdef Arena arena = Arena()
    cdef Heap heap = new_heap(arena, g.n)
    cdef double* distance = <double*>arena.take(g.n, 8)
    cdef int32_t* before = NULL
    cdef Py_ssize_t i, v
    with nogil:
        for i in range(sources.shape[0]):
            if predecessors is not None:
                before = &predecessors[rows[i], 0]
                for v in range(g.n):
                    before[v] = NO_PREDECESSOR
            if real is double:
                distance = &out[rows[i], 0]
            dijkstra(&g, &heap, &sources[i], 1, distance, before, NULL)
            if real is float:
                for v in range(g.n):
                    out[rows[i], v] = <float>distance[v]


@cython.final
cdef class Batch:
    """Distances from up to BATCH_SIZE distinct sources, vertex-major: an edge is a few vectors.

    A `single` batch holds twice as many in float32, and can only `relax` and `multiply_squares`.
    """

    cdef bint single
    cdef double[::1] storage
    cdef Arena arena
    cdef Py_ssize_t n
    cdef vd* distance
    cdef uint8_t* marked
    cdef int32_t* order
    cdef Heap heap
    cdef Sweeps sweeps
    cdef object swept  # the graph that `sweeps` has room for

    def __cinit__(self, Py_ssize_t n, bint single=False):
        self.arena, self.n, self.single = Arena(), n, single
        # NumPy asks for huge pages, which shortens these scattered reads.
        self.storage = np.empty((n + 1) * WIDTH)
        self.distance = <vd*>((<uintptr_t>&self.storage[0] + 63) & ~<uintptr_t>63)
        self.marked = <uint8_t*>self.arena.take(n, 1)
        self.order = <int32_t*>self.arena.take(n, 4)
        self.heap = new_heap(self.arena, n)

    cdef inline double* lanes(self, Py_ssize_t v) noexcept nogil:
        return <double*>(self.distance + v * VECS)

    def relax(self, outgoing, incoming, const int32_t[::1] sources, double budget):
        """Sweep to and fro until nothing changes. False if that takes over `budget` edge visits."""
        cdef Edges ahead = edges_of(outgoing), behind = edges_of(incoming)
        cdef Py_ssize_t reached
        cdef bint settled
        cdef Sweeps* sweeps = &self.sweeps
        if incoming is not self.swept:
            self.sweeps, self.swept = new_sweeps(self.arena, &behind), incoming
        with nogil:
            reached = dijkstra(
                &ahead, &self.heap, &sources[0], sources.shape[0], self.lanes(0), NULL, self.order
            )
            arrange(sweeps, &behind, self.order, reached)
            if self.single:
                settled = settle(sweeps, &ahead, sources, self.marked, <vf*>self.distance, budget)
            else:
                settled = settle(sweeps, &ahead, sources, self.marked, self.distance, budget)
        return settled

    def climb_and_descend(self, upward, downward, const int32_t[::1] sources):
        """One sweep up a hierarchy and one down (PHAST; Delling, Goldberg, Nowatzyk, Werneck)."""
        cdef Edges up = edges_of(upward), down = edges_of(downward)
        cdef Py_ssize_t i, k, e, v, w
        cdef vd best[VECS]
        cdef vd* distance = self.distance
        cdef uint8_t* reached = self.marked
        with nogil:
            memset(reached, False, self.n)
            for i in range(sources.shape[0]):
                fill_infinite(<vd*>self.lanes(sources[i]))
                self.lanes(sources[i])[i], reached[sources[i]] = 0, True
            for v in range(self.n):
                if not reached[v]:
                    continue
                for e in range(up.start[v], up.start[v + 1]):
                    w = up.head[e]
                    if not reached[w]:
                        reached[w] = True
                        fill_infinite(distance + w * VECS)
                    for k in range(VECS):
                        distance[w * VECS + k] = vmin(
                            distance[w * VECS + k], distance[v * VECS + k] + dsplat(up.weight[e])
                        )
            for v in range(self.n - 1, -1, -1):
                for k in range(VECS):
                    best[k] = dsplat(INFINITY)
                    if reached[v]:
                        best[k] = distance[v * VECS + k]
                pull(&down, down.start[v], down.start[v + 1], distance, &best[0])
                for k in range(VECS):
                    distance[v * VECS + k] = best[k]

    def store(self, const int32_t[::1] slot, const int64_t[::1] rows, real[:, ::1] out):
        """Write each source's distances to its row. Vertex v is held at `slot[v]`."""
        cdef Py_ssize_t v, i, k, count = rows.shape[0], whole = self.n - self.n % DLANES
        cdef vd block[DLANES]
        cdef real* row[WIDTH]
        with nogil:
            for i in range(count):
                row[i] = &out[rows[i], 0]
            for k in range((count + DLANES - 1) // DLANES):
                for v from 0 <= v < whole by DLANES:
                    for i in range(DLANES):
                        block[i] = self.distance[<Py_ssize_t>slot[v + i] * VECS + k]
                    vtranspose(block)
                    for i in range(DLANES):
                        if k * DLANES + i < count:
                            vnarrow(row[k * DLANES + i] + v, block[i])
            for v in range(whole, self.n):
                for i in range(count):
                    row[i][v] = <real>self.lanes(slot[v])[i]

    def multiply_squares(
        self, const double[:, ::1] vectors, const int64_t[::1] rows, double[:, ::1] out
    ):
        """Add each source's squared distances times `vectors` to its row.

        `vectors` has a row for each slot, zero where no path leads, and a multiple of 8 columns.
        """
        cdef Py_ssize_t first, v, k, c, j, count, width = vectors.shape[1]
        cdef Arena arena = Arena()
        cdef Py_ssize_t vecs = VECS * (1 + self.single)
        cdef vd* sums = <vd*>arena.zeros(width * vecs, sizeof(vd))
        cdef vd* squares = <vd*>arena.take(64 * vecs, sizeof(vd))
        cdef vd tile[2][DEPTH]
        cdef vd entry
        with nogil:
            for first in range(0, self.n, 64):
                count = min(64, self.n - first)
                for v in range(count * vecs):
                    if self.single:
                        entry = vwiden(<const float*>self.lanes(first) + v * DLANES)
                    else:
                        entry = vwiden(self.lanes(first) + v * DLANES)
                    squares[v] = vmin(entry * entry, dsplat(1e308))
                for c from 0 <= c < width by DEPTH:
                    for k in range(0, vecs, 2):
                        for j in range(2 * DEPTH):
                            tile[j & 1][j >> 1] = sums[(c + (j >> 1)) * vecs + k + (j & 1)]
                        for v in range(count):
                            for j in range(DEPTH):
                                entry = dsplat(vectors[first + v, c + j])
                                tile[0][j] = vfma(squares[v * vecs + k], entry, tile[0][j])
                                tile[1][j] = vfma(squares[v * vecs + k + 1], entry, tile[1][j])
                        for j in range(2 * DEPTH):
                            sums[(c + (j >> 1)) * vecs + k + (j & 1)] = tile[j & 1][j >> 1]
            for k in range(rows.shape[0]):
                for c in range(out.shape[1]):
                    out[rows[k], c] += (<double*>sums)[c * vecs * DLANES + k]

    def trace(
        self, incoming, const int32_t[::1] slot, const int32_t[::1] sources,
        const int64_t[::1] rows, int32_t[:, ::1] predecessors,
    ):
        """Write predecessors. False if one is no nearer the source, which could close a loop."""
        cdef Edges g = edges_of(incoming)
        cdef Py_ssize_t v, e, i, k
        cdef vd best, tail, best_tail, through, before
        cdef vmask better
        cdef unsigned int doubtful
        with nogil:
            for v in range(self.n):
                for k in range((sources.shape[0] + DLANES - 1) // DLANES):
                    best, best_tail, before = dsplat(INFINITY), dsplat(-1), dsplat(NO_PREDECESSOR)
                    for e in range(g.start[v], g.start[v + 1]):
                        tail = self.distance[<Py_ssize_t>slot[g.head[e]] * VECS + k]
                        through = tail + dsplat(g.weight[e])
                        better = vlt(through, best)
                        best, best_tail = vmin(best, through), vwhere(better, tail, best_tail)
                        before = vwhere(better, dsplat(g.head[e]), before)
                    doubtful = lanes_le(self.distance[<Py_ssize_t>slot[v] * VECS + k], best_tail)
                    for i in range(k * DLANES, min((k + 1) * DLANES, sources.shape[0])):
                        predecessors[rows[i], v] = <int32_t>(<double*>&before)[i - k * DLANES]
                        if v == sources[i]:
                            predecessors[rows[i], v] = NO_PREDECESSOR
                        elif doubtful >> (i - k * DLANES) & 1:
                            with gil:
                                return False
        return True
