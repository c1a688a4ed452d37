"""Local blocks, given in factored form with a row for each member of each patch."""

from libc.math cimport sqrt

include "common.pxi"
include "edges.pxi"


def orthonormalize(const int64_t[::1] start, double[:, ::1] basis):
    """Gram-Schmidt on the columns within each patch. Dependent columns become zero."""
    cdef Py_ssize_t i, j, c, e, _
    cdef double overlap, before, after
    with nogil:
        for i in range(start.shape[0] - 1):
            for j in range(basis.shape[1]):
                before = 0
                for e in range(start[i], start[i + 1]):
                    before += basis[e, j] * basis[e, j]
                for _ in range(2):
                    for c in range(j):
                        overlap = 0
                        for e in range(start[i], start[i + 1]):
                            overlap += basis[e, j] * basis[e, c]
                        for e in range(start[i], start[i + 1]):
                            basis[e, j] -= overlap * basis[e, c]
                    after = 0
                    for e in range(start[i], start[i + 1]):
                        after += basis[e, j] * basis[e, j]
                    if after > 0.01 * before:  # little cancelled, so once is enough
                        break
                after = 1 / sqrt(after) if after > 1e-20 * before else 0
                for e in range(start[i], start[i + 1]):
                    basis[e, j] *= after


def assemble(
    patches, const int64_t[::1] uses, const int32_t[::1] patch, const double[::1] entry,
    const double[::1] diagonal, const double[:, ::1] factors, const double[::1] signs,
    Py_ssize_t first, Py_ssize_t last,
):
    """Rows first:last of the sum of diag(diagonal) + factors diag(signs) factors' over patches.

    Row v's `uses` list the patches that hold it and its entry in each. Returns the rows' lengths,
    their columns and values off the diagonal, and the diagonal.
    """
    cdef Edges g = edges_of(patches)
    cdef Py_ssize_t v, u, e, own, r, w, size = 0, rank = factors.shape[1]
    for u in range(uses[first], uses[last]):
        size += g.start[patch[u] + 1] - g.start[patch[u]]
    size = min(size, (last - first) * g.n) + 1
    cdef Py_ssize_t count = last - first
    result = np.empty(count, np.int64), np.empty(size, np.int32), np.empty(size), np.empty(count)
    cdef int64_t[::1] length = result[0]
    cdef int32_t[::1] head = result[1]
    cdef double[::1] weight = result[2], middle = result[3]
    cdef Arena arena = Arena()
    cdef double* row = <double*>arena.zeros(g.n, 8)
    cdef uint8_t* listed = <uint8_t*>arena.zeros(g.n, 1)
    cdef double* signed = <double*>arena.take(rank, 8)
    cdef double total
    with nogil:
        size = 0
        for v in range(first, last):
            length[v - first], listed[v] = size, True
            for u in range(uses[v], uses[v + 1]):
                own = <Py_ssize_t>entry[u]
                row[v] += diagonal[own]
                for r in range(rank):
                    signed[r] = signs[r] * factors[own, r]
                for e in range(g.start[patch[u]], g.start[patch[u] + 1]):
                    w, total = g.head[e], 0
                    for r in range(rank):
                        total += signed[r] * factors[e, r]
                    row[w] += total
                    head[size] = w
                    size += not listed[w]
                    listed[w] = True
            for e in range(length[v - first], size):
                weight[e], row[head[e]], listed[head[e]] = row[head[e]], 0, False
            middle[v - first], row[v], listed[v] = row[v], 0, False
            length[v - first] = size - length[v - first]
    return result[0], result[1][:size].copy(), result[2][:size].copy(), result[3]
