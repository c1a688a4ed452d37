"""Tiles of distance and kernel matrices."""

include "common.pxi"
include "simd.pxi"
include "norms.pxi"
include "tiles.pxi"
include "elementary.pxi"
include "turning.pxi"

# What becomes of a sum s, numbered as in `fastdr.kernels.pairwise.tiles.Link`.
cdef enum:
    SCALE  # gain * s
    ROOT  # gain * sqrt(s)
    DECAY  # exp(-gain * s)
    POWER  # (gain * s + offset) ** degree
    TANH  # tanh(gain * s + offset)

cdef struct Recipe:
    int norm
    double p
    int link
    double gain, offset, degree

# One row of a tile. Squared distances outside [floor + share * (|x|^2 + |y|^2), infinity) have
# lost digits, and are computed again from `x` and `others`.
cdef struct Row:
    Py_ssize_t count, d
    const void* x
    const void* others
    const void* squares  # of the others, if the sums are inner products that need them
    double square, share
    double* gaps


cdef inline vec linked(Recipe* recipe, int link, vec total) noexcept nogil:
    cdef vec gain = vlike(total, recipe.gain)
    if link == SCALE:
        return total * gain
    if link == ROOT:
        return vsqrt(total) * gain
    if link == DECAY:
        total = -(total * gain)
        return vexp(total)
    total = vfma(total, gain, vlike(total, recipe.offset))
    if link == POWER:
        return vpow(total, recipe.degree)
    return vtanh(total)


cdef double careful(Recipe* recipe, Row* row, const real* y) noexcept nogil:
    # One entry of a matrix of Euclidean origin, in float64 from the differences.
    cdef const real* x = <const real*>row.x
    cdef Py_ssize_t j, whole = row.d - row.d % (2 * DLANES)
    cdef vd gap, even = dsplat(0), odd = dsplat(0)
    for j from 0 <= j < whole by 2 * DLANES:
        gap = vwiden(x + j) - vwiden(y + j)
        even = vfma(gap, gap, even)
        gap = vwiden(x + j + DLANES) - vwiden(y + j + DLANES)
        odd = vfma(gap, gap, odd)
    cdef double total = vsum(even + odd)
    for j in range(whole, row.d):
        total += (<double>x[j] - y[j]) * (<double>x[j] - y[j])
    if recipe.link == ROOT and not 1e-290 < total < INFINITY:
        for j in range(row.d):
            row.gaps[j] = <double>x[j] - y[j]
        return recipe.gain * norm_of(EUCLIDEAN, 2, row.gaps, row.d)
    gap = dsplat(total)
    gap = linked(recipe, recipe.link, gap)
    return (<double*>&gap)[0]


cdef inline bint finish_as(
    Recipe* recipe, int link, Row* row, const vec* sums, real* out
) noexcept nogil:
    cdef Py_ssize_t j, lane, width = sizeof(vec) // sizeof(real), count = row.count
    cdef vec total = sums[0], scale
    cdef vec poison = vlike(total, 0), square = vlike(total, row.square)
    cdef vec share = vlike(total, row.share), floor = vlike(total, 1e-290 if vec is vd else 1e-30)
    cdef const real* squares = <const real*>row.squares
    cdef bint checked = row.others != NULL
    cdef Recipe local = recipe[0]
    cdef unsigned int sound, spoiled
    cdef real mended[FLANES]
    for j from 0 <= j < count by width:
        total, scale, spoiled = sums[j // width], floor, 0
        if squares != NULL:
            scale = square + (<const vec*>(squares + j))[0]
            total = scale - (total + total)
            scale = vfma(scale, share, floor)
        if checked:
            sound = lanes_le(scale, total) & lanes_lt(total, vlike(total, INFINITY))
            spoiled = ~sound & ((1U << min(width, count - j)) - 1)
        total = linked(&local, link, total)
        if spoiled or j + width > count:
            (<vec*>mended)[0] = total
            while spoiled:
                lane = lowest_bit(spoiled)
                spoiled &= spoiled - 1
                mended[lane] = <real>careful(
                    recipe, row, <const real*>row.others + (j + lane) * row.d
                )
            for lane in range(width):
                if j + lane < count:
                    out[j + lane] = mended[lane]
                else:
                    mended[lane] = 0
            total = (<vec*>mended)[0]
        else:
            (<vec*>(out + j))[0] = total
        poison = vfma(total, vlike(total, 0), poison)
    return vsum(poison) == 0


cdef bint finish_row(Recipe* recipe, Row* row, const vec* sums, real* out) noexcept nogil:
    # `sums` is padded to whole vectors. Returns whether every result is finite.
    if recipe.link == SCALE:
        return finish_as(recipe, SCALE, row, sums, out)
    if recipe.link == ROOT:
        return finish_as(recipe, ROOT, row, sums, out)
    if recipe.link == DECAY:
        return finish_as(recipe, DECAY, row, sums, out)
    return finish_as(recipe, recipe.link, row, sums, out)


cdef inline void sum_tile(
    int norm, const real* rows, Py_ssize_t d, const vec* panel, vec* sums, Py_ssize_t stride
) noexcept nogil:
    cdef vec tile[TILE_ROWS * TILE_VECS]
    cdef Py_ssize_t r, c
    for r in range(TILE_ROWS * TILE_VECS):
        tile[r] = vlike(panel[0], 0)
    add_columns(norm, tile, rows, d, panel, 0, d)
    for r in range(TILE_ROWS):
        for c in range(TILE_VECS):
            sums[r * stride + c] = tile[r * TILE_VECS + c]


cdef inline void minkowski_tile(
    double p, const real* rows, Py_ssize_t d, const vec* panel, vec* sums, Py_ssize_t stride
) noexcept nogil:
    # `sums` holds the largest gaps. In their units, no power can overflow.
    cdef Py_ssize_t r, c, j
    cdef vec totals[TILE_VECS]
    cdef vec units[TILE_VECS]
    cdef vec term = panel[0]
    for r in range(TILE_ROWS):
        for c in range(TILE_VECS):
            totals[c] = vlike(term, 0)
            units[c] = vmax(sums[r * stride + c], vlike(term, 1e-300 if vec is vd else 1e-37))
        for j in range(d):
            for c in range(TILE_VECS):
                term = vabs(vlike(term, rows[r * d + j]) - panel[j * TILE_VECS + c])
                term = vpow(term / units[c], p)
                totals[c] = totals[c] + term
        for c in range(TILE_VECS):
            term = vpow(totals[c], 1 / p)
            sums[r * stride + c] = units[c] * term


cdef void sum_strip(
    Recipe* recipe, const real* rows, Py_ssize_t d, const vec* panels, Py_ssize_t count, vec* sums
) noexcept nogil:
    cdef Py_ssize_t at, stride = count * TILE_VECS
    for at from 0 <= at < stride by TILE_VECS:
        if recipe.norm == DOT:
            sum_tile(DOT, rows, d, panels + at * d, sums + at, stride)
        elif recipe.norm == SQEUCLIDEAN:
            sum_tile(SQEUCLIDEAN, rows, d, panels + at * d, sums + at, stride)
        elif recipe.norm == CITYBLOCK:
            sum_tile(CITYBLOCK, rows, d, panels + at * d, sums + at, stride)
        else:
            sum_tile(CHEBYSHEV, rows, d, panels + at * d, sums + at, stride)
            if recipe.norm == MINKOWSKI:
                minkowski_tile(recipe.p, rows, d, panels + at * d, sums + at, stride)


cdef Recipe recipe_of(fields) except *:
    return Recipe(fields[0], fields[1], fields[2], fields[3], fields[4], fields[5])


def direct_tile(fields, const real[:, ::1] X, const real[:, ::1] Y, real[:, :] out):
    """Compare every row of X with every row of Y. Returns whether all results are finite."""
    cdef Recipe recipe = recipe_of(fields)
    cdef Py_ssize_t i, r, count, d = X.shape[1], width = TILE_VECS * sizeof(vd) // sizeof(real)
    cdef Py_ssize_t panels = (Y.shape[0] + width - 1) // width
    cdef Arena arena = Arena()
    cdef real* packed = <real*>arena.take(panels * width * d, sizeof(real))
    cdef real* sums = <real*>arena.take(TILE_ROWS * panels * width, sizeof(real))
    cdef real* ragged = <real*>arena.zeros(TILE_ROWS * d, sizeof(real))
    cdef const real* rows
    cdef Row row = Row(Y.shape[0], d, NULL, NULL, NULL, 0, 0, <double*>arena.take(d, 8))
    cdef bint finite = True
    if recipe.norm == SQEUCLIDEAN:
        row.others = &Y[0, 0]
    with nogil:
        memset(packed + (panels - 1) * width * d, 0, width * d * sizeof(real))
        for i from 0 <= i < Y.shape[0] by width:
            turn(&Y[i, 0], min(width, Y.shape[0] - i), d, d, packed + i * d, width)
        for i from 0 <= i < X.shape[0] by TILE_ROWS:
            rows, count = &X[i, 0], min(TILE_ROWS, X.shape[0] - i)
            if count < TILE_ROWS:
                rows = <const real*>memcpy(ragged, rows, count * d * sizeof(real))
            if real is float:
                sum_strip(&recipe, rows, d, <const vf*>packed, panels, <vf*>sums)
            else:
                sum_strip(&recipe, rows, d, <const vd*>packed, panels, <vd*>sums)
            for r in range(count):
                row.x = rows + r * d
                finite &= finish(&recipe, &row, sums + r * panels * width, &out[i + r, 0])
    return finite


cdef inline double sum_pair(
    int norm, const real* x, const real* y, Py_ssize_t d, vec* totals
) noexcept nogil:
    cdef Py_ssize_t j, c, width = sizeof(vec) // sizeof(real), whole = d - d % (4 * width)
    cdef real last[2][FLANES]
    cdef double total = 0
    memset(totals, 0, 4 * sizeof(vec))
    for j from 0 <= j < whole by 4 * width:
        for c in range(4):
            totals[c] = add_term(norm, totals[c], (<vec*>(x + j))[c], (<vec*>(y + j))[c])
    for j from whole <= j <= d - width by width:
        totals[0] = add_term(norm, totals[0], (<vec*>(x + j))[0], (<vec*>(y + j))[0])
    for c in range(width):  # the last whole vector, less what it repeats
        last[0][c] = x[d - width + c] if c >= width - d % width else 0
        last[1][c] = y[d - width + c] if c >= width - d % width else 0
    totals[1] = add_term(norm, totals[1], (<vec*>last[0])[0], (<vec*>last[1])[0])
    if norm != CHEBYSHEV:
        return vsum((totals[0] + totals[1]) + (totals[2] + totals[3]))
    for c in range(4 * width):
        total = max(total, (<real*>totals)[c])
    return total


cdef inline double sum_along(int norm, const real* x, const real* y, Py_ssize_t d) noexcept nogil:
    cdef vf singles[4]
    cdef vd doubles[4]
    if real is float:
        return sum_pair(norm, x, y, d, singles)
    else:
        return sum_pair(norm, x, y, d, doubles)


def thin_tile(fields, const real[:, ::1] X, const real[:, ::1] Y, real[:, :] out):
    """As `direct_tile`, where one side has too few rows to repay packing the other.

    It needs at least 16 columns, and any norm but Minkowski's.
    """
    cdef Recipe recipe = recipe_of(fields)
    cdef Py_ssize_t i, j, d = X.shape[1]
    cdef Arena arena = Arena()
    cdef real* sums = <real*>arena.zeros(Y.shape[0] + FLANES, sizeof(real))
    cdef Row row = Row(Y.shape[0], d, NULL, NULL, NULL, 0, 0, <double*>arena.take(d, 8))
    cdef bint finite = True
    if recipe.norm == SQEUCLIDEAN:
        row.others = &Y[0, 0]
    with nogil:
        for i in range(X.shape[0]):
            for j in range(Y.shape[0]):
                if recipe.norm == DOT:
                    sums[j] = <real>sum_along(DOT, &X[i, 0], &Y[j, 0], d)
                elif recipe.norm == SQEUCLIDEAN:
                    sums[j] = <real>sum_along(SQEUCLIDEAN, &X[i, 0], &Y[j, 0], d)
                elif recipe.norm == CITYBLOCK:
                    sums[j] = <real>sum_along(CITYBLOCK, &X[i, 0], &Y[j, 0], d)
                else:
                    sums[j] = <real>sum_along(CHEBYSHEV, &X[i, 0], &Y[j, 0], d)
            row.x = &X[i, 0]
            finite &= finish(&recipe, &row, sums, &out[i, 0])
    return finite


cdef inline bint finish(Recipe* recipe, Row* row, const real* sums, real* out) noexcept nogil:
    if real is float:
        return finish_row(recipe, row, <const vf*>sums, out)
    else:
        return finish_row(recipe, row, <const vd*>sums, out)


def finish_tile(fields, const real[:, ::1] sums, real[:, :] out, expansion=None):
    """Link a tile of sums, whose memory runs on for one more vector.

    With `expansion = (X, Y, |X|^2, |Y|^2, share)` the sums are inner products, to be made into
    squared distances; |Y|^2 runs on likewise. Returns whether all results are finite.
    """
    cdef Recipe recipe = recipe_of(fields)
    cdef const real[:, ::1] X = None, Y = None
    cdef const real[::1] left = None, right = None
    cdef Arena arena = Arena()
    cdef Row row = Row(out.shape[1], 0, NULL, NULL, NULL, 0, 0, NULL)
    cdef Py_ssize_t i
    cdef bint finite = True
    if expansion is not None:
        X, Y, left, right, row.share = expansion
        row.d, row.others, row.squares = X.shape[1], &Y[0, 0], &right[0]
        row.gaps = <double*>arena.take(row.d, 8)
    with nogil:
        for i in range(out.shape[0]):
            if row.others != NULL:
                row.x, row.square = &X[i, 0], left[i]
            finite &= finish(&recipe, &row, &sums[i, 0], &out[i, 0])
    return finite


def mirror(
    real[:, ::1] matrix, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left, Py_ssize_t right
):
    """Copy the entries of one tile that lie below the diagonal to their places above it."""
    cdef Py_ssize_t i, j, r, c, width = sizeof(vd) // sizeof(real), n = matrix.shape[1]
    with nogil:
        for j from left <= j < right by width:
            for i from top <= i < bottom by width:
                if i + width <= bottom and j + width <= min(right, i):
                    turn_block(&matrix[i, j], n, &matrix[j, i], n)
                else:
                    for r in range(i, min(i + width, bottom)):
                        for c in range(j, min(j + width, right, r)):
                            matrix[c, r] = matrix[r, c]


def transpose(const real[:, ::1] source, real[:, ::1] out):
    """Write the transpose to the first columns of `out`."""
    cdef Py_ssize_t height = source.shape[0], width = source.shape[1]
    with nogil:
        turn(&source[0, 0], height, width, width, &out[0, 0], out.shape[1])
