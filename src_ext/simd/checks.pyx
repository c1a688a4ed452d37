"""Single passes that check input."""

from libc.math cimport fabs

include "common.pxi"
include "simd.pxi"


def extremes(const real[::1] values):
    """The least and the greatest of zero and the values; NaN if one is not finite."""
    cdef Py_ssize_t i, c, n = values.shape[0], whole = n - n % (4 * DLANES)
    cdef vd low[4]
    cdef vd high[4]
    cdef vd poison[4]
    cdef vd entry
    cdef double least = 0, greatest = 0, bad = 0
    with nogil:
        for c in range(4):
            low[c] = high[c] = poison[c] = dsplat(0)
        for i from 0 <= i < whole by 4 * DLANES:
            for c in range(4):
                entry = vwiden(&values[i + c * DLANES])
                low[c], high[c] = vmin(low[c], entry), vmax(high[c], entry)
                poison[c] = vfma(entry, dsplat(0), poison[c])
        for i in range(4 * DLANES):
            least, greatest = min(least, (<double*>low)[i]), max(greatest, (<double*>high)[i])
            bad += (<double*>poison)[i]
        for i in range(whole, n):
            least, greatest = min(least, values[i]), max(greatest, values[i])
            bad += values[i] * 0.0
    return least + bad, greatest + bad


def asymmetry(const real[:, ::1] matrix, Py_ssize_t first, Py_ssize_t last):
    """The largest |a[i, j] - a[j, i]| for i in first:last and j below `last`."""
    cdef Py_ssize_t i, j, r, whole = first + (last - first) // DLANES * DLANES
    cdef Py_ssize_t columns = last - last % DLANES, corner, stop
    cdef vd block[DLANES]
    cdef vd gap = dsplat(0)
    cdef double worst = 0
    with nogil:
        for corner in range(0, columns, 64):
            stop = min(corner + 64, columns)
            for j from corner <= j < stop by DLANES:
                for i from first <= i < whole by DLANES:
                    for r in range(DLANES):
                        block[r] = vwiden(&matrix[j + r, i])
                    vtranspose(block)
                    for r in range(DLANES):
                        gap = vmax(gap, vabs(block[r] - vwiden(&matrix[i + r, j])))
        for r in range(DLANES):
            worst = max(worst, (<double*>&gap)[r])
        for i in range(first, last):
            for j in range(columns if i < whole else 0, last):
                worst = max(worst, fabs(<double>matrix[i, j] - matrix[j, i]))
    return worst


def address(const uint8_t[::1] raw):
    """Where some bytes start in memory."""
    return <uintptr_t>&raw[0]
