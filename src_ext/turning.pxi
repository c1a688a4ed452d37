# Transposition, a square of registers at a time.


cdef inline void turn_as(
    const real* source, Py_ssize_t stride, real* target, Py_ssize_t step, vec* block
) noexcept nogil:
    cdef Py_ssize_t r, width = sizeof(vec) // sizeof(real)
    for r in range(width):
        block[r] = (<const vec*>(source + r * stride))[0]
    vtranspose(block)
    for r in range(width):
        (<vec*>(target + r * step))[0] = block[r]


cdef inline void turn_block(
    const real* source, Py_ssize_t stride, real* target, Py_ssize_t step
) noexcept nogil:
    cdef vf singles[FLANES]
    cdef vd doubles[DLANES]
    if real is float:
        turn_as(source, stride, target, step, singles)
    else:
        turn_as(source, stride, target, step, doubles)


cdef void turn(
    const real* source, Py_ssize_t m, Py_ssize_t n, Py_ssize_t stride, real* target, Py_ssize_t step
) noexcept nogil:
    # target[j, i] = source[i, j] for m rows of n. The last blocks overlap their neighbours.
    cdef Py_ssize_t corner, i, j, top, left, width = sizeof(vd) // sizeof(real)
    for corner in range(0, n, 64):
        if min(m, n) < width:
            for i in range(m):
                for j in range(corner, min(corner + 64, n)):
                    target[j * step + i] = source[i * stride + j]
            continue
        for i from 0 <= i < m by width:
            for j from corner <= j < min(corner + 64, n) by width:
                top, left = min(i, m - width), min(j, n - width)
                turn_block(source + top * stride + left, stride, target + left * step + top, step)
