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


def take_columns(const real[:, ::1] X, const int64_t[::1] columns, real[:, ::1] out):
    """Copy some columns, which are in range. Returns whether all of X is finite."""
    cdef Py_ssize_t top, i, c, n = X.shape[0], d = X.shape[1], height = 1 + 4096 // d
    cdef const real* block
    cdef int finite = 1
    with nogil:
        for top from 0 <= top < n by height:
            block = &X[top, 0]
            for i in range(min(height, n - top) * d):
                finite &= block[i] - block[i] == 0
            for i in range(top, min(top + height, n)):
                for c in range(columns.shape[0]):
                    out[i, c] = X[i, columns[c]]
    return finite
