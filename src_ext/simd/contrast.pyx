"""FastICA's nonlinearities, fused with the sums that its update needs."""

include "common.pxi"
include "simd.pxi"
include "elementary.pxi"

# Numbered as in `fastdr.linear.fixed_point.CONTRASTS`.
cdef enum:
    LOGCOSH
    EXP
    CUBE
    LOGCOSH_VALUE  # sums log cosh itself, and leaves the entries as they are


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


cdef inline double row_sum(
    int kind, double alpha, vec* row, Py_ssize_t count, real* last
) noexcept nogil:
    cdef Py_ssize_t j, width = sizeof(vec) // sizeof(real), rest = count % width
    cdef vec total = vlike((<vec*>last)[0], 0)
    cdef vec gain = vlike(total, alpha), slope
    for j in range(count // width):
        slope = step(kind, gain, row + j)
        total = total + slope
    cdef double result = vsum(total)
    if rest:
        memcpy(last, row + count // width, rest * sizeof(real))
        slope = step(kind, gain, <vec*>last)
        memcpy(row + count // width, last, rest * sizeof(real))
        (<vec*>last)[0] = slope
        for j in range(rest):
            result += last[j]
    return result


def apply(int kind, double alpha, real[:, ::1] sources):
    """Replace each entry y by g(y), and return the sum of g'(y) in each row."""
    result = np.empty(sources.shape[0])
    cdef double[::1] sums = result
    cdef real last[FLANES]
    cdef Py_ssize_t i
    with nogil:
        memset(last, 0, sizeof(last))
        for i in range(sources.shape[0]):
            if real is float:
                sums[i] = row_sum(kind, alpha, <vf*>&sources[i, 0], sources.shape[1], &last[0])
            else:
                sums[i] = row_sum(kind, alpha, <vd*>&sources[i, 0], sources.shape[1], &last[0])
    return result
