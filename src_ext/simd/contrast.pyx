"""FastICA's step in one pass: sources, their nonlinearity, and the sums that the update needs."""

include "common.pxi"
include "simd.pxi"
include "elementary.pxi"

# Numbered as in `fastdr.linear.fixed_point.CONTRASTS`.
cdef enum:
    LOGCOSH
    EXP
    CUBE
    LOGCOSH_VALUE  # sums log cosh itself, in place of a derivative
    RUN = 16  # vectors of rows at a time


cdef inline vec step(int kind, vec alpha, vec* entry) noexcept nogil:
    # Replace y by g(y), and return g'(y).
    cdef vec y = entry[0], one = vlike(alpha, 1), square = y * y, bell
    if kind == LOGCOSH:
        y = y * alpha
        entry[0] = y = vtanh(y)
        return alpha * vfma(-y, y, one)
    if kind == EXP:
        bell = square * vlike(y, -0.5)
        bell = vexp(bell)
        entry[0] = y * bell
        return (one - square) * bell
    if kind == CUBE:
        entry[0] = square * y
        return square * vlike(y, 3)
    y = vabs(y)
    bell = -(y + y)
    bell = vexp(bell)
    bell = (bell + one) * vlike(y, 0.5)
    bell = vlog(bell)
    return y + bell


cdef inline void turn(
    const real* rows, Py_ssize_t count, Py_ssize_t d, vec* columns
) noexcept nogil:
    # Transpose up to RUN vectors of rows, and pad them with zeros.
    cdef Py_ssize_t i, j, r, width = sizeof(vec) // sizeof(real)
    cdef Py_ssize_t whole = d - d % width if count == RUN * width else 0
    cdef vec block[FLANES]
    for i in range(RUN):
        for j from 0 <= j < whole by width:
            for r in range(width):
                block[r] = (<const vec*>(rows + (i * width + r) * d + j))[0]
            vtranspose(block)
            for r in range(width):
                columns[(j + r) * RUN + i] = block[r]
    for j in range(whole, d):
        for i in range(count):
            (<real*>(columns + j * RUN))[i] = rows[i * d + j]
        for i in range(count, RUN * width):
            (<real*>(columns + j * RUN))[i] = 0


cdef inline void add_units(
    Py_ssize_t height, int kind, double alpha, const real* units, Py_ssize_t d, const vec* columns,
    vec* sums,
) noexcept nogil:
    # For `height` units, add g(y) z' and then g'(y) to their d + 1 sums, lane by lane.
    cdef vec sources[TILE_ROWS * RUN]
    cdef vec tile[TILE_ROWS * TILE_VECS]
    cdef vec entry, gain = vlike(columns[0], alpha)
    cdef Py_ssize_t i, j, r, c
    for i from 0 <= i < RUN by TILE_VECS:
        for r in range(height * TILE_VECS):
            tile[r] = vlike(gain, 0)
        for j in range(d):
            for r in range(height):
                entry = vlike(gain, units[r * d + j])
                for c in range(TILE_VECS):
                    tile[r * TILE_VECS + c] = vfma(
                        entry, columns[j * RUN + i + c], tile[r * TILE_VECS + c]
                    )
        for r in range(height):
            for c in range(TILE_VECS):
                sources[r * RUN + i + c] = tile[r * TILE_VECS + c]
    for r in range(height):
        for i in range(RUN):
            entry = step(kind, gain, &sources[r * RUN + i])
            sums[r * (d + 1) + d] = sums[r * (d + 1) + d] + entry
    for j from 0 <= j < d by TILE_VECS:
        for r in range(height * TILE_VECS):
            tile[r] = vlike(gain, 0)
        for i in range(RUN):
            for c in range(TILE_VECS):
                entry = columns[(j + c) * RUN + i]
                for r in range(height):
                    tile[r * TILE_VECS + c] = vfma(
                        entry, sources[r * RUN + i], tile[r * TILE_VECS + c]
                    )
        for r in range(height):
            for c in range(TILE_VECS):
                if j + c < d:
                    sums[r * (d + 1) + j + c] = sums[r * (d + 1) + j + c] + tile[r * TILE_VECS + c]


cdef void add_rows(
    int kind, double alpha, const real[:, ::1] white, const real[:, ::1] units, vec* columns,
    vec* sums, double[:, ::1] out,
) noexcept nogil:
    cdef Py_ssize_t i, r, j, d = white.shape[1], k = units.shape[0]
    cdef Py_ssize_t run = RUN * sizeof(vec) // sizeof(real), whole = k - k % TILE_ROWS
    cdef vec slope = vlike(columns[0], 0), gain = vlike(columns[0], alpha)
    for i from 0 <= i < white.shape[0] by run:
        turn(&white[i, 0], min(run, white.shape[0] - i), d, columns)
        for r from 0 <= r < whole by TILE_ROWS:
            add_units(TILE_ROWS, kind, alpha, &units[r, 0], d, columns, sums + r * (d + 1))
        for r from whole <= r < k - 1 by 2:
            add_units(2, kind, alpha, &units[r, 0], d, columns, sums + r * (d + 1))
        if k & 1:
            add_units(1, kind, alpha, &units[k - 1, 0], d, columns, sums + (k - 1) * (d + 1))
    slope = step(kind, gain, &slope)
    for r in range(k):
        for j in range(d + 1):
            out[r, j] = vsum(sums[r * (d + 1) + j])
        out[r, d] -= (<real*>&slope)[0] * ((run - white.shape[0] % run) % run)  # for the padding


def sums(int kind, double alpha, const real[:, ::1] white, const real[:, ::1] units):
    """Over the rows z, the sums of g(W z) z' and, as one more column, of g'(W z)."""
    result = np.empty((units.shape[0], white.shape[1] + 1))
    cdef double[:, ::1] out = result
    cdef Arena arena = Arena()
    cdef void* columns = arena.zeros((white.shape[1] + TILE_VECS) * RUN, sizeof(vd))
    cdef void* lanes = arena.zeros(result.size, sizeof(vd))
    with nogil:
        if real is float:
            add_rows(kind, alpha, white, units, <vf*>columns, <vf*>lanes, out)
        else:
            add_rows(kind, alpha, white, units, <vd*>columns, <vd*>lanes, out)
    return result
