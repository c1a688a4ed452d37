# Operations on rows of doubles that are padded with zeros to a multiple of 8.


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + 7) // 8 * 8


cdef inline double dot(const double* x, const double* y, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j, c, whole = count - count % (4 * DLANES)
    cdef vd totals[4]
    for c in range(4):
        totals[c] = dsplat(0)
    for j from 0 <= j < whole by 4 * DLANES:
        for c in range(4):
            totals[c] = vfma(vwiden(x + j + c * DLANES), vwiden(y + j + c * DLANES), totals[c])
    for j from whole <= j < count by DLANES:
        totals[0] = vfma(vwiden(x + j), vwiden(y + j), totals[0])
    return vsum((totals[0] + totals[1]) + (totals[2] + totals[3]))


cdef inline void add_scaled(
    double* y, double factor, const double* x, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t j
    for j from 0 <= j < count by DLANES:
        vnarrow(y + j, vfma(dsplat(factor), vwiden(x + j), vwiden(y + j)))


cdef inline void rescale(double* x, double factor, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    for j from 0 <= j < count by DLANES:
        vnarrow(x + j, dsplat(factor) * vwiden(x + j))


cdef inline void fill_at_random(double* x, Py_ssize_t count, uint64_t* state) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
        x[j] = <int64_t>state[0] * 2.0 ** -63
