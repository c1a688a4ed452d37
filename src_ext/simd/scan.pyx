"""Blocked neighbour search: float32 tiles filter, and the exact distance ranks what is left.

The filter works in its own units (half the squared distance, for the Euclidean norms). For each
query, |filter - true| <= slack + tolerance * true, or the filter is below that: a lower bound.
"""

include "common.pxi"
include "simd.pxi"
include "norms.pxi"
include "exact.pxi"
include "sorting.pxi"
include "tiles.pxi"
include "turning.pxi"

from libc.math cimport rintf

cdef enum:
    WIDTH = TILE_VECS * FLANES

PANEL_WIDTH = WIDTH

# A list entry is a filter value over an index. Read as a double, it sorts by both.
cdef union Entry:
    double key
    uint64_t bits

cdef union Single:
    float value
    uint32_t bits


cdef inline float value_of(double key) noexcept nogil:
    cdef Entry entry
    cdef Single single
    entry.key = key
    single.bits = entry.bits >> 32
    return single.value


cdef inline int32_t index_of(double key) noexcept nogil:
    cdef Entry entry
    entry.key = key
    return <int32_t><uint32_t>entry.bits


cdef inline double key_of(float value, int32_t index) noexcept nogil:
    cdef Entry entry
    cdef Single single
    single.value = value
    entry.bits = <uint64_t>single.bits << 32 | <uint32_t>index
    return entry.key


cdef inline float half_square(const float* x, const float* y, Py_ssize_t length) noexcept nogil:
    # `length` is a multiple of two vectors.
    cdef vf even = fsplat(0), odd = fsplat(0), gap
    cdef Py_ssize_t j
    for j from 0 <= j < length // FLANES by 2:
        gap = (<const vf*>x)[j] - (<const vf*>y)[j]
        even = vfma(gap, gap, even)
        gap = (<const vf*>x)[j + 1] - (<const vf*>y)[j + 1]
        odd = vfma(gap, gap, odd)
    even = even + odd
    return <float>vsum(even) / 2


cdef struct Scratch:
    double* query
    double* distance
    int32_t* index
    int32_t* survivors
    float* values


@cython.final
cdef class Scan:
    """The state of one search. Threads may work on it at once, for different queries."""

    cdef object keep
    cdef int norm
    cdef bint own, bounded
    cdef Py_ssize_t k, capacity
    cdef float tolerance, step
    cdef Rows queries, points
    cdef const float[:, ::1] left, query_rows, point_rows
    cdef const float[:, :, ::1] panels
    cdef const float[::1] left_bias, panel_bias, slack
    cdef const int32_t[::1] stages, query_order, point_order
    cdef float[::1] limit
    cdef int32_t[::1] last_useful
    cdef double[:, ::1] lists

    def __cinit__(
        self, int norm, queries, points, panels, stages, float tolerance, Py_ssize_t k, limit
    ):
        # `queries` and `points` are `Coordinates`. With k = 0, pairs within `limit` are listed.
        self.keep, self.own = (queries, points), queries is points
        self.norm, self.k, self.tolerance, self.limit = norm, k, tolerance, limit
        self.queries, self.points = rows_of(queries.exact), rows_of(points.exact)
        self.left, self.left_bias, self.slack = queries.columns, queries.bias, queries.slack
        self.panels, self.panel_bias, self.stages = panels, points.bias, stages
        self.query_order, self.point_order = queries.order, points.order
        self.bounded, self.step = points.whole is not None, min(queries.step, points.step)
        if self.bounded:
            self.query_rows, self.point_rows = queries.whole, points.whole
        # Each list is sorted, and begins with a 0 that is no entry.
        self.capacity = (k + max(8, k // 4) + DLANES - 1) // DLANES * DLANES
        self.lists = np.empty((self.queries.n if k else 0, self.capacity + 1))
        self.last_useful = np.empty(self.queries.n, np.int32)

    cdef Scratch scratch(self, Arena arena) except *:
        return Scratch(
            <double*>arena.take(2 * self.points.d, 8), <double*>arena.take(self.capacity, 8),
            <int32_t*>arena.take(self.capacity, 4), <int32_t*>arena.take(TILE_ROWS * WIDTH, 4),
            <float*>arena.take(TILE_ROWS * WIDTH, 4),
        )

    def reset(self, Py_ssize_t start, Py_ssize_t stop):
        """Empty the lists of some queries, before anything is offered to them."""
        cdef Py_ssize_t i, t
        with nogil:
            for i in range(start, stop if self.k else 0):
                self.lists[i, 0], self.last_useful[i] = 0, self.points.n
                for t in range(self.capacity):
                    self.lists[i, t + 1] = key_of(INFINITY, 0)

    cdef void rank(self, Py_ssize_t i, Scratch* scratch) noexcept nogil:
        # Leave the true nearest of the listed points at the front of the scratch arrays.
        cdef Py_ssize_t count = 0
        cdef const double* entries = &self.lists[i, 1]
        while count < self.capacity and value_of(entries[count]) <= self.limit[i]:
            scratch.index[count] = index_of(entries[count])
            count += 1
        read_row(&self.queries, self.query_order[i], scratch.query)
        exact_distances(
            self.norm, 0, scratch.query, &self.points, scratch.index, count, scratch.distance
        )
        sort_first(scratch.distance, scratch.index, count, self.k)

    cdef void break_ties(self, Py_ssize_t i, Scratch* scratch) noexcept nogil:
        # The list is full of points that the filter cannot tell apart: keep the true nearest.
        cdef Py_ssize_t t, s, kept = 0
        cdef double* entries = &self.lists[i, 1]
        cdef bint chosen
        self.rank(i, scratch)
        if scratch.distance[self.k - 1] == 0:
            self.last_useful[i] = scratch.index[self.k - 1]
        for t in range(self.capacity):
            chosen = False
            for s in range(self.k):
                chosen |= scratch.index[s] == index_of(entries[t])
            entries[kept] = entries[t]
            kept += chosen
        for t in range(kept, self.capacity):
            entries[t] = key_of(INFINITY, 0)

    cdef inline void offer(
        self, Py_ssize_t i, int32_t point, float value, Scratch* scratch
    ) noexcept nogil:
        if value > self.limit[i] or point > self.last_useful[i]:
            return
        if self.step:
            value = rintf(value / self.step) * self.step
        cdef double* entries = &self.lists[i, 0]
        cdef double key = key_of(max(value, <float>1e-36), point)
        if self.step and key > entries[self.k]:  # the keys are exact, and so is their order
            return
        cdef Py_ssize_t t = self.capacity - DLANES
        while t >= 0:
            vnarrow(
                entries + t + 1,
                vmax(vwiden(entries + t), vmin(vwiden(entries + t + 1), dsplat(key))),
            )
            t -= DLANES
        # The k-th true distance is at most this far, and so is the filter value of any nearer.
        value = (value_of(entries[self.k]) + 2 * self.slack[i]) * (1 + 4 * self.tolerance)
        self.limit[i] = min(self.limit[i], value)
        if value_of(entries[self.capacity]) <= self.limit[i]:
            self.break_ties(i, scratch)

    cdef inline Py_ssize_t filter_tile(
        self, int norm, Py_ssize_t i, Py_ssize_t panel, bint mirror, Scratch* scratch
    ) noexcept nogil:
        # List the places in one tile that pass every stage, and return their number.
        cdef vf tile[TILE_ROWS * TILE_VECS]
        cdef uint64_t passed[TILE_ROWS]
        cdef uint64_t any_passed
        cdef Py_ssize_t r, c, stage, count = 0
        cdef const vf* bias = <const vf*>&self.panel_bias[panel * WIDTH]
        cdef const vf* limits = <const vf*>&self.limit[panel * WIDTH if mirror else 0]
        cdef vf limit
        for r in range(TILE_ROWS):
            for c in range(TILE_VECS):
                tile[r * TILE_VECS + c] = fsplat(self.left_bias[i + r]) + bias[c]
        for stage in range(self.stages.shape[0] - 1):
            add_columns(
                norm, tile, &self.left[i, 0], self.left.shape[1],
                <const vf*>&self.panels[panel, 0, 0], self.stages[stage], self.stages[stage + 1],
            )
            any_passed = 0
            for r in range(TILE_ROWS):
                passed[r] = 0
                for c in range(TILE_VECS):
                    limit = fsplat(self.limit[i + r])
                    if mirror:
                        limit = vmax(limit, limits[c])
                    passed[r] |= <uint64_t>lanes_le(tile[r * TILE_VECS + c], limit) << c * FLANES
                any_passed |= passed[r]
            if not any_passed:
                return 0
        for r in range(TILE_ROWS * TILE_VECS):
            (<vf*>scratch.values)[r] = tile[r]
        for r in range(TILE_ROWS):
            # The first is written whether or not there is one, which saves a wayward branch.
            scratch.survivors[count] = r * WIDTH + lowest_bit(passed[r] | 1ULL << 63)
            count += passed[r] != 0
            passed[r] &= passed[r] - 1
            while passed[r]:
                scratch.survivors[count] = r * WIDTH + lowest_bit(passed[r])
                count += 1
                passed[r] &= passed[r] - 1
        return count

    cdef Py_ssize_t filter(
        self, Py_ssize_t i, Py_ssize_t panel, bint mirror, Scratch* scratch
    ) noexcept nogil:
        if self.norm == CITYBLOCK:
            return self.filter_tile(CITYBLOCK, i, panel, mirror, scratch)
        if self.norm == CHEBYSHEV:
            return self.filter_tile(CHEBYSHEV, i, panel, mirror, scratch)
        if mirror:
            return self.filter_tile(DOT, i, panel, True, scratch)
        return self.filter_tile(DOT, i, panel, False, scratch)

    def compare(self, Py_ssize_t start, Py_ssize_t stop, const int64_t[::1] panels, bint mirror):
        """Compare the queries start:stop with the points of some panels.

        With `mirror`, those points are queries too, and each pair is offered to both.
        Returns the (query, point) pairs found if k is 0.
        """
        cdef Arena arena = Arena()
        cdef Scratch scratch = self.scratch(arena)
        cdef IntList found = IntList()
        cdef Py_ssize_t p, corner, s, i, j, place
        cdef int32_t query, point
        cdef float value
        with nogil:
            for p in range(panels.shape[0]):
                for corner from start <= corner < stop by TILE_ROWS:
                    for s in range(self.filter(corner, panels[p], mirror, &scratch)):
                        place = scratch.survivors[s]
                        i, j = corner + place // WIDTH, panels[p] * WIDTH + place % WIDTH
                        value = scratch.values[place]
                        if self.own and i == j:
                            continue
                        query, point = self.query_order[i], self.point_order[j]
                        if self.bounded and value <= self.limit[i]:
                            value = half_square(
                                &self.query_rows[query, 0], &self.point_rows[point, 0],
                                self.point_rows.shape[1],
                            )
                        if self.k:
                            self.offer(i, point, value, &scratch)
                            if mirror:
                                self.offer(j, query, value, &scratch)
                            continue
                        if value <= self.limit[i]:
                            found.append_pair(query, point)
                        if mirror and value <= self.limit[j]:
                            found.append_pair(point, query)
        return found.array()

    def finish(
        self, Py_ssize_t start, Py_ssize_t stop, double[:, ::1] distances, int64_t[:, ::1] indices
    ):
        """Write the neighbours of queries that have met every point."""
        cdef Arena arena = Arena()
        cdef Scratch scratch = self.scratch(arena)
        cdef Py_ssize_t i, t
        with nogil:
            for i in range(start, stop):
                self.rank(i, &scratch)
                for t in range(self.k):
                    distances[self.query_order[i], t] = scratch.distance[t]
                    indices[self.query_order[i], t] = scratch.index[t]


def pack(const float[:, :, ::1] blocks, const float[::1] signs, float[:, :, ::1] panels):
    """Turn blocks of rows into column-major panels, each column times its sign."""
    cdef Py_ssize_t at, j, r, width = blocks.shape[1], d = blocks.shape[2]
    with nogil:
        for at in range(blocks.shape[0]):
            turn(&blocks[at, 0, 0], width, d, d, &panels[at, 0, 0], width)
            for j in range(d):
                for r in range(width):
                    panels[at, j, r] *= signs[j]
