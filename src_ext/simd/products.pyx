"""Products of matrix rows with a few vectors, in float64 and with no copy of the rows."""

include "common.pxi"
include "simd.pxi"

cdef enum:
    ROWS = TILE_ROWS // 2
    GROUP = 2 * TILE_VECS  # vectors at a time
    STRIP = 1024  # columns at a time, so that the rows of nearby queries stay in cache


cdef inline void add_tile(
    const real** row, const double* vectors, Py_ssize_t stride, Py_ssize_t length, bint squared,
    Py_ssize_t group, Py_ssize_t count, double* out, Py_ssize_t width,
) noexcept nogil:
    # out[r, c] += row[r] . vectors[c], for `count` rows and `group` vectors
    cdef Py_ssize_t j, r, c, whole = length - length % DLANES
    cdef vd tile[ROWS][GROUP]
    cdef vd entry[ROWS]
    cdef double total, value
    for r in range(ROWS):
        for c in range(group):
            tile[r][c] = dsplat(0)
    for j from 0 <= j < whole by DLANES:
        for r in range(ROWS):
            prefetch(row[r] + j + 128)
            entry[r] = vwiden(row[r] + j)
            if squared:
                entry[r] = entry[r] * entry[r]
        for c in range(group):
            for r in range(ROWS):
                tile[r][c] = vfma(entry[r], vwiden(vectors + c * stride + j), tile[r][c])
    for r in range(ROWS):
        for c in range(group):
            if r < count:
                out[r * width + c] += vsum(tile[r][c])
    for r in range(count):
        for c in range(group):
            total = 0
            for j in range(whole, length):
                value = row[r][j]
                total += (value * value if squared else value) * vectors[c * stride + j]
            out[r * width + c] += total


cdef void add_products(
    const real** row, const double* vectors, Py_ssize_t stride, Py_ssize_t length, bint squared,
    Py_ssize_t count, double* out, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t c = 0
    while c < width:
        if width - c >= GROUP:
            add_tile(row, vectors + c * stride, stride, length, squared, GROUP, count, out + c, width)
            c += GROUP
        elif width - c >= 2:
            add_tile(row, vectors + c * stride, stride, length, squared, 2, count, out + c, width)
            c += 2
        else:
            add_tile(row, vectors + c * stride, stride, length, squared, 1, count, out + c, width)
            c += 1


def multiply(const real[:, ::1] rows, const double[:, ::1] vectors, bint squared, double[:, ::1] out):
    """out += rows @ vectors.T, with the rows' entries squared if asked."""
    cdef Py_ssize_t i, r, count, n = rows.shape[1]
    cdef const real* row[ROWS]
    with nogil:
        for i from 0 <= i < rows.shape[0] by ROWS:
            count = min(ROWS, rows.shape[0] - i)
            for r in range(ROWS):
                row[r] = &rows[i + min(r, count - 1), 0]
            add_products(row, &vectors[0, 0], n, n, squared, count, &out[i, 0], out.shape[1])


cdef inline void extend(
    const real* geodesics, Py_ssize_t stride, const int32_t* via, const double* step,
    Py_ssize_t links, Py_ssize_t length, double* out,
) noexcept nogil:
    # out[j] = min over the links of step + geodesics[via, j]
    cdef Py_ssize_t j, e, c, whole = length - length % (4 * DLANES)
    cdef vd best[4]
    cdef const real* row
    for j from 0 <= j < whole by 4 * DLANES:
        for c in range(4):
            best[c] = dsplat(INFINITY)
        for e in range(links):
            row = geodesics + via[e] * stride + j
            for c in range(4):
                best[c] = vmin(best[c], vwiden(row + c * DLANES) + dsplat(step[e]))
        for c in range(4):
            (<vd*>(out + j))[c] = best[c]
    for j in range(whole, length):
        out[j] = INFINITY
    for e in range(links):
        for j in range(whole, length):
            out[j] = min(out[j], geodesics[via[e] * stride + j] + step[e])


def multiply_extended(
    const real[:, ::1] geodesics, const int64_t[::1] start, const int32_t[::1] via,
    const double[::1] step, const int64_t[::1] queries, const double[:, ::1] vectors,
    double[:, ::1] out,
):
    """out += G**2 @ vectors.T, for the geodesics G of new points linked to old ones (as CSR)."""
    cdef Py_ssize_t i, j, r, q, count, length, n = geodesics.shape[1]
    cdef Arena arena = Arena()
    cdef double* strips = <double*>arena.zeros(ROWS * STRIP, 8)
    cdef const double* row[ROWS]
    for r in range(ROWS):
        row[r] = strips + r * STRIP
    with nogil:
        for j from 0 <= j < n by STRIP:
            length = min(STRIP, n - j)
            for i from 0 <= i < queries.shape[0] by ROWS:
                count = min(ROWS, queries.shape[0] - i)
                for r in range(count):
                    q = queries[i + r]
                    extend(
                        &geodesics[0, j], n, &via[start[q]], &step[start[q]],
                        start[q + 1] - start[q], length, strips + r * STRIP,
                    )
                add_products(row, &vectors[0, j], n, length, True, count, &out[i, 0], out.shape[1])
