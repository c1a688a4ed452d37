"""Products of matrix rows with a few vectors, in float64 and with no copy of the rows."""

include "common.pxi"
include "simd.pxi"
include "edges.pxi"

cdef enum:
    ROWS = TILE_ROWS // 2
    GROUP = 2 * TILE_VECS  # vectors at a time
    EIGHT = 8 // DLANES  # registers for eight values
    BAND = TILE_VECS  # rows of a symmetric matrix at a time
    STRIP = 256  # columns at a time, so that the rows of nearby queries stay in cache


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
            add_tile(
                row, vectors + c * stride, stride, length, squared, GROUP, count, out + c, width
            )
            c += GROUP
        elif width - c >= 2:
            add_tile(row, vectors + c * stride, stride, length, squared, 2, count, out + c, width)
            c += 2
        else:
            add_tile(row, vectors + c * stride, stride, length, squared, 1, count, out + c, width)
            c += 1


def multiply(
    const real[:, ::1] rows, const double[:, ::1] vectors, bint squared, double[:, ::1] out
):
    """out += rows @ vectors.T, with the rows' entries squared if asked."""
    cdef Py_ssize_t i, r, count, n = rows.shape[1]
    cdef const real* row[ROWS]
    with nogil:
        for i from 0 <= i < rows.shape[0] by ROWS:
            count = min(ROWS, rows.shape[0] - i)
            for r in range(ROWS):
                row[r] = &rows[i + min(r, count - 1), 0]
            add_products(row, &vectors[0, 0], n, n, squared, count, &out[i, 0], out.shape[1])


def project(
    const real[:, ::1] X, const double[::1] mean, const double[:, ::1] axes, real2[:, ::1] out
):
    """out = (X - mean) @ axes.T. Returns whether all of it is finite."""
    cdef Py_ssize_t i, j, r, c, count, n = X.shape[0], d = X.shape[1], k = axes.shape[0]
    cdef Py_ssize_t stride = (max(d, k) + 7) // 8 * 8
    cdef bint narrow = n > 8 and d < min(64, 12 * k)
    cdef Arena arena = Arena()
    cdef double* block = <double*>arena.take(max(ROWS, d * narrow) * stride, 8)
    cdef double* scores = <double*>arena.take(TILE_ROWS * stride, 8)
    cdef const double* row[ROWS]
    cdef const real* source
    cdef vd totals[TILE_ROWS]
    cdef vd column
    cdef real2* target = &out[0, 0]
    cdef int finite = 1
    if mean.shape[0] != d or axes.shape[1] != d:
        raise ValueError(f"The model's arrays do not have {d} columns.")
    with nogil:
        if narrow:  # one axis in each lane
            for j in range(d):
                for c in range(stride):
                    block[j * stride + c] = axes[c, j] if c < k else 0
            for i from 0 <= i < n by TILE_ROWS:
                count, source = min(TILE_ROWS, n - i), &X[min(i, n - TILE_ROWS), 0]
                for c from 0 <= c < k by DLANES:
                    for r in range(TILE_ROWS):
                        totals[r] = dsplat(0)
                    for j in range(d):
                        column = vwiden(block + j * stride + c)
                        for r in range(TILE_ROWS):
                            totals[r] = vfma(dsplat(source[r * d + j] - mean[j]), column, totals[r])
                    for r in range(TILE_ROWS):
                        vnarrow(scores + r * stride + c, totals[r])
                for r in range(count):
                    for c in range(k):
                        out[i + r, c] = <real2>scores[(TILE_ROWS - count + r) * stride + c]
        else:
            for i from 0 <= i < n by ROWS:
                count = min(ROWS, n - i)
                for r in range(ROWS):
                    row[r] = block + min(r, count - 1) * stride
                for r in range(count):
                    source = &X[i + r, 0]
                    for j in range(d):
                        block[r * stride + j] = source[j] - mean[j]
                memset(scores, 0, count * k * 8)
                add_products(row, &axes[0, 0], d, d, False, count, scores, k)
                for c in range(count * k):
                    target[i * k + c] = <real2>scores[c]
        for c in range(n * k):
            finite &= target[c] - target[c] == 0
    return finite


cdef inline void add_band(
    const real* matrix, Py_ssize_t n, Py_ssize_t i, const double* vectors, Py_ssize_t stride,
    Py_ssize_t group, bint squared, double* out,
) noexcept nogil:
    # BAND rows, short of their 8 x 8 block on the diagonal, and their mirror image.
    cdef Py_ssize_t j, r, c
    cdef vd totals[BAND][4]
    cdef vd entry[BAND]
    cdef vd column, x
    cdef double own[BAND][4]
    for r in range(BAND):
        for c in range(group):
            totals[r][c], own[r][c] = dsplat(0), vectors[c * stride + i + r]
    for j from 0 <= j < i - i % 8 by DLANES:
        for r in range(BAND):
            prefetch(matrix + (i + r) * n + j + 128)
            entry[r] = vwiden(matrix + (i + r) * n + j)
            if squared:
                entry[r] = entry[r] * entry[r]
        for c in range(group):
            x, column = vwiden(vectors + c * stride + j), vwiden(out + c * stride + j)
            for r in range(BAND):
                totals[r][c] = vfma(entry[r], x, totals[r][c])
                column = vfma(entry[r], dsplat(own[r][c]), column)
            vnarrow(out + c * stride + j, column)
    for r in range(BAND):
        for c in range(group):
            out[c * stride + i + r] += vsum(totals[r][c])


def multiply_symmetric(
    const real[:, ::1] matrix, Py_ssize_t start, Py_ssize_t stop, const double[:, ::1] vectors,
    bint squared, double[:, ::1] out,
):
    """out += vectors @ M, for the part M of a symmetric matrix whose greater index is in a range.

    The range starts at a multiple of 8, and the vectors are even in number. `out` has their shape.
    """
    cdef Py_ssize_t i, j, c, n = matrix.shape[0], width = out.shape[0], stride = out.shape[1]
    cdef Py_ssize_t whole = stop - stop % 8
    cdef const real* top = &matrix[0, 0]
    cdef const real* row[ROWS]
    cdef double value
    cdef vd entry
    with nogil:
        for i from start <= i < whole by BAND:
            for c in range(0, width, 4):
                if c + 4 <= width:
                    add_band(top, n, i, &vectors[c, 0], stride, 4, squared, &out[c, 0])
                else:
                    add_band(top, n, i, &vectors[c, 0], stride, 2, squared, &out[c, 0])
        for i in range(start, whole):
            for j from i - i % 8 <= j < i - i % 8 + 8 by DLANES:
                entry = vwiden(&matrix[i, j])
                entry = entry * entry if squared else entry
                for c in range(width):
                    vnarrow(&out[c, j], vfma(entry, dsplat(vectors[c, i]), vwiden(&out[c, j])))
        for i in range(whole, stop):
            for c in range(ROWS):
                row[c] = &matrix[i, 0]
            for c in range(width):
                for j in range(i):
                    value = <double>matrix[i, j] * (matrix[i, j] if squared else 1)
                    out[c, j] += value * vectors[c, i]
                add_products(row, &vectors[c, 0], stride, i + 1, squared, 1, &out[c, i], 1)


cdef inline void extend(
    const real* geodesics, Py_ssize_t stride, const int32_t* via, const double* step,
    Py_ssize_t links, Py_ssize_t length, double* out, const int32_t* coming, Py_ssize_t more,
) noexcept nogil:
    # out[j] = min over the links of step + geodesics[via, j]. The `coming` rows are prefetched.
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
        for e in range(more):
            for c from 0 <= c < 4 * DLANES by 64 // sizeof(real):
                prefetch_far(geodesics + coming[e] * stride + j + c)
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
    cdef Py_ssize_t i, j, r, q, later, count, length, n = geodesics.shape[1]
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
                    q, later = queries[i + r], queries[min(i + r + 1, queries.shape[0] - 1)]
                    extend(
                        &geodesics[0, j], n, &via[start[q]], &step[start[q]],
                        start[q + 1] - start[q], length, strips + r * STRIP,
                        &via[start[later]], start[later + 1] - start[later],
                    )
                add_products(row, &vectors[0, j], n, length, True, count, &out[i, 0], out.shape[1])


cdef inline void add_outer(
    const double* rows, Py_ssize_t stride, Py_ssize_t count, const double* scores,
    Py_ssize_t width, double* out, const char* ahead, Py_ssize_t size,
) noexcept nogil:
    # out[c] += sum over r of scores[r, c] * rows[r], for GROUP vectors of `stride` entries.
    # Meanwhile the next rows, whose entries have `size` bytes, are fetched from `ahead`.
    cdef Py_ssize_t j, r, c, v
    cdef vd tile[GROUP][2]
    for j from 0 <= j < stride by 2 * DLANES:
        for c in range(GROUP):
            for v in range(2):
                tile[c][v] = vwiden(out + c * stride + j + v * DLANES)
        for r in range(count):
            prefetch_far(ahead)
            prefetch_far(ahead + DLANES * size)
            ahead += 2 * DLANES * size
            for c in range(GROUP):
                for v in range(2):
                    tile[c][v] = vfma(
                        dsplat(scores[r * width + c]), vwiden(rows + r * stride + j + v * DLANES),
                        tile[c][v],
                    )
        for c in range(GROUP):
            for v in range(2):
                vnarrow(out + c * stride + j + v * DLANES, tile[c][v])


def scatter_product(
    const real[:, ::1] X, const double[::1] mean, double scale, const double[::1] weights,
    const double[:, ::1] vectors, double[:, ::1] out,
):
    """out += vectors @ C' diag(weights) C for C = (X - mean) * scale, reading X once.

    `vectors` and `out` have a multiple of 8 rows, and are padded to a multiple of 16 columns.
    """
    cdef Py_ssize_t i, j, r, c, count, d = X.shape[1], stride = out.shape[1], width = out.shape[0]
    cdef Arena arena = Arena()
    cdef double* block = <double*>arena.zeros(4 * ROWS * stride, 8)
    cdef double* scores = <double*>arena.take(4 * ROWS * width, 8)
    cdef const double* row[ROWS]
    cdef const real* source
    with nogil:
        for i from 0 <= i < X.shape[0] by 4 * ROWS:
            count = min(4 * ROWS, X.shape[0] - i)
            memset(scores, 0, 4 * ROWS * width * 8)
            for r in range(count):
                source, row[r % ROWS] = &X[i + r, 0], block + r * stride
                for j in range(d):
                    block[r * stride + j] = (source[j] - mean[j]) * scale
                if r % ROWS == ROWS - 1 or r == count - 1:
                    for c in range(r % ROWS, ROWS):
                        row[c] = block + r * stride
                    add_products(
                        row, &vectors[0, 0], stride, stride, False, r % ROWS + 1,
                        scores + (r - r % ROWS) * width, width,
                    )
            for r in range(count * width * (weights is not None)):
                scores[r] *= weights[i + r // width]
            for c from 0 <= c < width by GROUP:
                add_outer(
                    block, stride, count, scores + c, width, &out[c, 0],
                    <const char*>(&X[i, 0] + count * d), sizeof(real),
                )


def sparse_scores(
    rows, const double[:, ::1] vectors, const double[::1] offset, const double[::1] weights,
    double[:, ::1] out,
):
    """Take the scores S = rows @ vectors - offset, for a multiple of 8 vectors, one a column.

    Without `weights`, out = S. With them, out += rows' diag(weights) S.
    """
    cdef Edges g = edges_of(rows)
    cdef Py_ssize_t i, e, c, at, width = vectors.shape[1]
    cdef vd even[EIGHT]
    cdef vd odd[EIGHT]
    cdef const double* x
    cdef double* y
    with nogil:
        for i in range(g.n):
            for at in range(0, width, 8):
                x = &vectors[0, at]
                for c in range(EIGHT):
                    even[c], odd[c] = -vwiden(&offset[at + c * DLANES]), dsplat(0)
                for e in range(g.start[i], g.start[i + 1]):
                    for c in range(EIGHT):  # two chains, so that the additions overlap
                        even[c], odd[c] = odd[c], vfma(
                            dsplat(g.weight[e]), vwiden(x + g.head[e] * width + c * DLANES), even[c]
                        )
                for c in range(EIGHT):
                    even[c] = (even[c] + odd[c]) * dsplat(1 if weights is None else weights[i])
                    if weights is None:
                        vnarrow(&out[i, at + c * DLANES], even[c])
                for e in range(g.start[i], g.start[i + 1] * (weights is not None)):
                    y = &out[g.head[e], at]
                    for c in range(EIGHT):
                        (<vd*>y)[c] = vfma(dsplat(g.weight[e]), even[c], (<vd*>y)[c])
