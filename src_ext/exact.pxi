# The distance by which every search ranks: float64, summed in column order, with no FMA.
# Each lane holds a different pair, so the width of the vectors changes nothing.

cdef struct Rows:
    const void* data
    Py_ssize_t n, d
    bint single


cdef inline Rows rows_of(array) except *:
    # The caller keeps `array` alive.
    cdef const float[:, ::1] singles
    cdef const double[:, ::1] doubles
    if array.itemsize == 4:
        singles = array
        return Rows(&singles[0, 0], singles.shape[0], singles.shape[1], True)
    doubles = array
    return Rows(&doubles[0, 0], doubles.shape[0], doubles.shape[1], False)


cdef inline double entry_of(Rows* rows, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    if rows.single:
        return (<const float*>rows.data)[i * rows.d + j]
    return (<const double*>rows.data)[i * rows.d + j]


cdef inline void read_row(Rows* rows, Py_ssize_t i, double* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(rows.d):
        out[j] = entry_of(rows, i, j)


cdef inline vd add_gap(int norm, vd total, vd gap) noexcept nogil:
    if norm <= SQEUCLIDEAN:
        return total + gap * gap
    if norm == CITYBLOCK:
        return total + vabs(gap)
    return vmax(total, vabs(gap))


cdef inline void exact_lanes(
    int norm, const double* x, const real* data, Py_ssize_t d, const int32_t* index,
    Py_ssize_t count, double* out,
) noexcept nogil:
    cdef Py_ssize_t i, j, r, whole
    cdef const real* row[DLANES]
    cdef vd block[DLANES]
    cdef vd totals
    cdef double total, gap
    for i from 0 <= i < count by DLANES:
        for r in range(DLANES):
            row[r] = data + index[min(i + r, count - 1)] * d
        # Turning a block would cost more than a lone pair's additions.
        totals, whole = dsplat(0), d - d % DLANES if count - i > 1 else 0
        for j from 0 <= j < whole by DLANES:
            for r in range(DLANES):
                block[r] = vwiden(row[r] + j) - vwiden(x + j)
            vtranspose(block)
            for r in range(DLANES):
                totals = add_gap(norm, totals, block[r])
        for r in range(min(DLANES, count - i)):
            total = (<double*>&totals)[r]
            for j in range(whole, d):
                gap = fabs(row[r][j] - x[j])
                if norm == CHEBYSHEV:
                    total = max(total, gap)
                else:
                    total += gap if norm == CITYBLOCK else gap * gap
            out[i + r] = total


cdef void exact_typed(
    int norm, const double* x, const real* data, Py_ssize_t d, const int32_t* index,
    Py_ssize_t count, double* out,
) noexcept nogil:
    if norm <= SQEUCLIDEAN:
        exact_lanes(SQEUCLIDEAN, x, data, d, index, count, out)
    elif norm == CITYBLOCK:
        exact_lanes(CITYBLOCK, x, data, d, index, count, out)
    else:
        exact_lanes(CHEBYSHEV, x, data, d, index, count, out)


cdef void exact_distances(
    int norm, double p, double* x, Rows* rows, const int32_t* index, Py_ssize_t count, double* out
) noexcept nogil:
    # From x to some rows. `x` has room for a second row after it.
    cdef Py_ssize_t i, j
    if norm == MINKOWSKI:
        for i in range(count):
            for j in range(rows.d):
                x[rows.d + j] = entry_of(rows, index[i], j) - x[j]
            out[i] = norm_of(norm, p, x + rows.d, rows.d)
    elif rows.single:
        exact_typed(norm, x, <const float*>rows.data, rows.d, index, count, out)
    else:
        exact_typed(norm, x, <const double*>rows.data, rows.d, index, count, out)
    if norm == EUCLIDEAN:
        for i in range(count):
            out[i] = sqrt(out[i])
