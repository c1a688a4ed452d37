# The metrics, numbered as in `fastdr.kernels.metrics.Norm`, and their scalar definition.

from libc.math cimport fabs, pow, sqrt

cdef enum:
    EUCLIDEAN
    SQEUCLIDEAN
    CITYBLOCK
    CHEBYSHEV
    MINKOWSKI
    DOT


cdef inline double norm_of(int norm, double p, const double* gap, Py_ssize_t count) noexcept nogil:
    # The norm of a vector of differences, summed in order and rescaled if powers leave the range.
    cdef Py_ssize_t j
    cdef double total = 0, largest = 0
    for j in range(count):
        largest = max(largest, fabs(gap[j]))
        if norm <= SQEUCLIDEAN:
            total += gap[j] * gap[j]
        else:
            total += pow(fabs(gap[j]), p) if norm == MINKOWSKI else fabs(gap[j])
    if norm == CHEBYSHEV or largest == 0:
        return largest
    if norm == SQEUCLIDEAN or norm == CITYBLOCK:
        return total
    if 1e-290 < total < INFINITY:
        return sqrt(total) if norm == EUCLIDEAN else pow(total, 1 / p)
    total, p = 0, 2 if norm == EUCLIDEAN else p
    for j in range(count):
        total += pow(fabs(gap[j]) / largest, p)
    return largest * pow(total, 1 / p)
