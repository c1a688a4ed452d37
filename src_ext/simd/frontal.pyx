"""Multifrontal LU and Cholesky factorisation (Duff and Reid), and solves for a block of vectors.

A front has p pivots and b later vertices. Its `lower` panel is column-major, (p + b) x p, and
begins with the factors of the pivot block. Its `upper` panel, b x p, is the transpose of the
pivot rows' later columns; a Cholesky factor has none. Rows swap only within a pivot block.
"""

from libc.math cimport fabs
from libc.stdlib cimport calloc

include "common.pxi"
include "simd.pxi"
include "edges.pxi"
include "lapack.pxi"

cdef enum:
    WIDTH = 8  # vectors in a block
    VECS = WIDTH // DLANES
    OUTPUTS = 8 // VECS

BLOCK_WIDTH = WIDTH

cdef struct Front:
    blas_int p, b, m
    Py_ssize_t first
    const int32_t* later
    double* lower
    double* upper
    double* update  # b x b, column-major: what is left for the parent


cdef inline void subtract_tile(
    const double* a, Py_ssize_t down, Py_ssize_t across, Py_ssize_t outputs, Py_ssize_t inputs,
    const vd* x, vd* y,
) noexcept nogil:
    cdef vd tile[OUTPUTS * VECS]
    cdef Py_ssize_t i, j, c
    for i in range(outputs * VECS):
        tile[i] = y[i]
    for j in range(inputs):
        for i in range(outputs):
            for c in range(VECS):
                tile[i * VECS + c] = vfma(
                    -x[j * VECS + c], dsplat(a[i * down + j * across]), tile[i * VECS + c]
                )
    for i in range(outputs * VECS):
        y[i] = tile[i]


cdef void subtract(
    const double* a, Py_ssize_t down, Py_ssize_t across, Py_ssize_t outputs, Py_ssize_t inputs,
    const vd* x, vd* y,
) noexcept nogil:
    # y[i] -= sum over j of a[i * down + j * across] * x[j]
    cdef Py_ssize_t i, j, count, whole = outputs - outputs % OUTPUTS
    cdef Py_ssize_t run = 16 if down == 1 else max(inputs, 1)  # few streams for the prefetcher
    for j from 0 <= j < inputs by run:
        count = min(run, inputs - j)
        for i from 0 <= i < whole by OUTPUTS:
            if down == 1:
                subtract_tile(
                    a + i + j * across, 1, across, OUTPUTS, count, x + j * VECS, y + i * VECS
                )
            else:
                subtract_tile(a + i * down, down, 1, OUTPUTS, count, x, y + i * VECS)
        for i from whole <= i < outputs - 1 by 2:
            subtract_tile(
                a + i * down + j * across, down, across, 2, count, x + j * VECS, y + i * VECS
            )
        if outputs & 1:
            i = outputs - 1
            subtract_tile(
                a + i * down + j * across, down, across, 1, count, x + j * VECS, y + i * VECS
            )


cdef void substitute(
    const double* a, Py_ssize_t down, Py_ssize_t across, Py_ssize_t size, bint forward, bint unit,
    vd* x,
) noexcept nogil:
    # Solve a triangular system by halves.
    cdef Py_ssize_t step, i, j, c, half = (size // 2 + 7) // 8 * 8
    cdef const double* corner = a + half * (down + across)
    if size > 8 and forward:
        substitute(a, down, across, half, True, unit, x)
        subtract(a + half * down, down, across, size - half, half, x, x + half * VECS)
        substitute(corner, down, across, size - half, True, unit, x + half * VECS)
    elif size > 8:
        substitute(corner, down, across, size - half, False, unit, x + half * VECS)
        subtract(a + half * across, down, across, half, size - half, x + half * VECS, x)
        substitute(a, down, across, half, False, unit, x)
    else:
        for step in range(size):
            j = step if forward else size - 1 - step
            for c in range(VECS):
                if not unit:
                    x[j * VECS + c] = x[j * VECS + c] * dsplat(1 / a[j * (down + across)])
                for i in range(j + 1 if forward else 0, size if forward else j):
                    x[i * VECS + c] = vfma(
                        -x[j * VECS + c], dsplat(a[i * down + j * across]), x[i * VECS + c]
                    )


cdef inline void swap(double* a, double* b, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count * (a != b)):
        a[i], b[i] = b[i], a[i]


@cython.final
cdef class Factor:
    """The factors of a matrix. Threads may factor separate subtrees at once."""

    cdef object keep
    cdef Arena arena
    cdef Edges rows, columns
    cdef const double[::1] diagonal
    cdef const int32_t[::1] rank, vertex
    cdef Front* fronts
    cdef int32_t* child  # each front's last child, and
    cdef int32_t* sibling  # the one before it
    cdef blas_int* swaps
    cdef Py_ssize_t count, widest
    cdef bint symmetric
    cdef double tiny

    def __cinit__(self, rows, columns, diagonal, tree, double[::1] storage, double tiny):
        # The matrix is `rows` plus `diagonal`; `columns` is its transpose, or `rows` itself.
        # `storage` is all zeros. LU raises smaller pivots to `tiny`.
        cdef Edges bounds = edges_of(tree.boundary)
        cdef const int64_t[::1] first = tree.first
        cdef const int32_t[::1] parent = tree.parent
        cdef Py_ssize_t f, at = 0
        cdef Front* front
        self.keep, self.arena, self.tiny = (rows, columns, tree, storage), Arena(), tiny
        self.rows, self.columns, self.diagonal = edges_of(rows), edges_of(columns), diagonal
        self.rank, self.vertex, self.symmetric = tree.rank, tree.vertex, rows is columns
        self.fronts = <Front*>self.arena.zeros(bounds.n, sizeof(Front))
        self.count = bounds.n
        self.child = <int32_t*>memset(self.arena.take(bounds.n, 4), -1, bounds.n * 4)
        self.sibling = <int32_t*>self.arena.take(bounds.n, 4)
        self.swaps = <blas_int*>self.arena.take(self.rows.n, sizeof(blas_int))
        for f in range(bounds.n):
            front = &self.fronts[f]
            front.first, front.later = first[f], bounds.head + bounds.start[f]
            front.p, front.b = first[f + 1] - first[f], bounds.start[f + 1] - bounds.start[f]
            front.m, self.widest = front.p + front.b, max(self.widest, front.b)
            front.lower, at = &storage[at], at + <Py_ssize_t>front.m * front.p
            if not self.symmetric:
                front.upper, at = &storage[0] + at, at + <Py_ssize_t>front.b * front.p
            if parent[f] >= 0:
                self.sibling[f], self.child[parent[f]] = self.child[parent[f]], f

    def __dealloc__(self):
        for f in range(self.count):
            free(self.fronts[f].update)

    cdef void add_entries(self, Front* front, const int32_t* place) noexcept nogil:
        cdef Py_ssize_t k, e, j, v, p = front.p
        cdef double* column
        for k in range(p):
            v, column = self.vertex[front.first + k], front.lower + k * front.m
            column[k] += self.diagonal[v]
            for e in range(self.columns.start[v], self.columns.start[v + 1]):
                j = self.rank[self.columns.head[e]]
                if j >= front.first:
                    column[place[j]] += self.columns.weight[e]
            for e in range(self.rows.start[v], self.rows.start[v + 1] * (not self.symmetric)):
                j = self.rank[self.rows.head[e]]
                if j >= front.first + p:
                    front.upper[k * front.b + place[j] - p] += self.rows.weight[e]

    cdef void add_update(self, Front* front, Front* child, const int32_t* places) noexcept nogil:
        # `places` are the child's later vertices in this front, in rising order.
        cdef Py_ssize_t i, j, top, p = front.p, b = front.b, size = child.b, inner = 0
        cdef const double* source
        cdef double* column
        while inner < size and places[inner] < p:
            inner += 1
        for j in range(size):
            source, top = child.update + j * size, j if self.symmetric else 0
            if j < inner:
                column = front.lower + <Py_ssize_t>places[j] * front.m
            else:
                for i in range(top, inner):
                    front.upper[places[i] * b + places[j] - p] += source[i]
                column, top = front.update + (places[j] - p) * b - p, max(top, inner)
            for i in range(top, size):
                column[places[i]] += source[i]

    cdef bint eliminate(self, Front* f) noexcept nogil:
        cdef blas_int info = 0
        cdef double one = 1, minus = -1
        cdef double* below = f.lower + f.p
        cdef blas_int* swaps = self.swaps + f.first
        cdef Py_ssize_t k
        if self.symmetric:
            lapack.dpotrf("L", &f.p, f.lower, &f.m, &info)
            if f.b and not info:
                blas.dtrsm("R", "L", "T", "N", &f.b, &f.p, &one, f.lower, &f.m, below, &f.m)
                blas.dsyrk("L", "N", &f.b, &f.p, &minus, below, &f.m, &one, f.update, &f.b)
            return info == 0
        lapack.dgetrf(&f.p, &f.p, f.lower, &f.m, swaps, &info)  # it completes past a zero pivot
        for k in range(f.p):
            if fabs(f.lower[k * f.m + k]) < self.tiny:
                f.lower[k * f.m + k] = self.tiny
            swap(f.upper + k * f.b, f.upper + <Py_ssize_t>(swaps[k] - 1) * f.b, f.b)
        if f.b:
            blas.dtrsm("R", "U", "N", "N", &f.b, &f.p, &one, f.lower, &f.m, below, &f.m)
            blas.dtrsm("R", "L", "T", "U", &f.b, &f.p, &one, f.lower, &f.m, f.upper, &f.b)
            blas.dgemm(
                "N", "T", &f.b, &f.b, &f.p, &minus, below, &f.m, f.upper, &f.b, &one, f.update, &f.b
            )
        return True

    def factor(self, Py_ssize_t start, Py_ssize_t stop):
        """Factor some fronts, whose other children are done. False if Cholesky breaks down."""
        cdef Arena arena = Arena()
        cdef int32_t* place = <int32_t*>arena.take(self.rows.n, 4)
        cdef int32_t* places = <int32_t*>arena.take(self.widest, 4)
        cdef Py_ssize_t f, i, c
        cdef Front* front
        cdef bint sound = True
        with nogil:
            for f in range(start, stop):
                front = &self.fronts[f]
                front.update = <double*>calloc(<Py_ssize_t>front.b * front.b + 1, 8)
                if front.update == NULL:
                    with gil:
                        raise MemoryError(f"no memory left for a front of {front.m} rows")
                for i in range(front.m):
                    place[front.first + i if i < front.p else front.later[i - front.p]] = i
                self.add_entries(front, place)
                c = self.child[f]
                while c >= 0:
                    for i in range(self.fronts[c].b):
                        places[i] = place[self.fronts[c].later[i]]
                    self.add_update(front, &self.fronts[c], places)
                    free(self.fronts[c].update)
                    self.fronts[c].update, c = NULL, self.sibling[c]
                sound &= self.eliminate(front)
        return sound

    cdef inline void permute(self, Front* front, double* x, bint undo) noexcept nogil:
        cdef Py_ssize_t step, k
        for step in range(front.p):
            k = front.p - 1 - step if undo else step
            swap(x + k * WIDTH, x + (self.swaps[front.first + k] - 1) * WIDTH, WIDTH)

    def forward(
        self, double[:, ::1] x, bint transposed, Py_ssize_t start, Py_ssize_t stop,
        double[:, ::1] spill,
    ):
        """Substitute upward through a run of whole subtrees, or of fronts whose children are done.

        `x` has a row for each vertex, by rank. Changes to the rows that bound the last front go
        to `spill` instead if it is given, so that threads do not collide.
        """
        cdef Arena arena = Arena()
        cdef vd* work = <vd*>arena.take(self.widest, WIDTH * 8)
        cdef Py_ssize_t f, i, c, at
        cdef Front* front
        cdef Front* root = &self.fronts[stop - 1]
        cdef vd* own
        cdef vd* target
        with nogil:
            for f in range(start, stop):
                front, at = &self.fronts[f], 0
                own = <vd*>&x[front.first, 0]
                memset(work, 0, front.b * WIDTH * 8)
                if transposed and not self.symmetric:
                    substitute(front.lower, front.m, 1, front.p, True, False, own)
                    subtract(front.upper, 1, front.b, front.b, front.p, own, work)
                else:
                    if not self.symmetric:
                        self.permute(front, <double*>own, False)
                    substitute(front.lower, 1, front.m, front.p, True, not self.symmetric, own)
                    subtract(front.lower + front.p, 1, front.m, front.b, front.p, own, work)
                for i in range(front.b):
                    target = <vd*>&x[front.later[i], 0]
                    if spill is not None and front.later[i] >= root.first + root.p:
                        while root.later[at] != front.later[i]:
                            at += 1
                        target = <vd*>&spill[at, 0]
                    for c in range(VECS):
                        target[c] = target[c] + work[i * VECS + c]

    def backward(self, double[:, ::1] x, bint transposed, Py_ssize_t start, Py_ssize_t stop):
        """Substitute downward through some fronts, whose other ancestors are done."""
        cdef Arena arena = Arena()
        cdef vd* work = <vd*>arena.take(self.widest, WIDTH * 8)
        cdef Py_ssize_t f, i
        cdef Front* front
        cdef vd* own
        with nogil:
            for f in range(stop - 1, start - 1, -1):
                front = &self.fronts[f]
                own = <vd*>&x[front.first, 0]
                for i in range(front.b):
                    memcpy(work + i * VECS, &x[front.later[i], 0], WIDTH * 8)
                if transposed or self.symmetric:
                    subtract(front.lower + front.p, front.m, 1, front.p, front.b, work, own)
                    substitute(front.lower, front.m, 1, front.p, False, not self.symmetric, own)
                    if not self.symmetric:
                        self.permute(front, <double*>own, True)
                else:
                    subtract(front.upper, front.b, 1, front.p, front.b, work, own)
                    substitute(front.lower, 1, front.m, front.p, False, False, own)
