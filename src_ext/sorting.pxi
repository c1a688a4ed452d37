# Order neighbours by distance, then index.

cdef enum:
    SHORT_RUN = 64


cdef inline vmask precedes(vd distance, vd index, vd other, vd other_index) noexcept nogil:
    return vlt(distance, other) | (vle(distance, other) & vlt(index, other_index))


cdef void sort_short(double* distance, int32_t* index, Py_ssize_t count) noexcept nogil:
    # Count each pair's predecessors: quadratic, but vectorised and free of branches.
    cdef double keys[SHORT_RUN]
    cdef double ties[SHORT_RUN]
    cdef vd key, tie, rank
    cdef Py_ssize_t i, j, at
    for i in range((count + DLANES - 1) // DLANES * DLANES):
        keys[i], ties[i] = distance[min(i, count - 1)], index[min(i, count - 1)]
    for i from 0 <= i < count by DLANES:
        key, tie, rank = vwiden(keys + i), vwiden(ties + i), dsplat(0)
        for j in range(count):
            rank = rank + vwhere(
                precedes(dsplat(keys[j]), dsplat(ties[j]), key, tie), dsplat(1), dsplat(0)
            )
        for j in range(min(DLANES, count - i)):
            at = <Py_ssize_t>(<double*>&rank)[j]
            distance[at], index[at] = keys[i + j], <int32_t>ties[i + j]


cdef void sort_first(
    double* distance, int32_t* index, Py_ssize_t count, Py_ssize_t wanted
) noexcept nogil:
    # Put the `wanted` first pairs in order at the front. The indices must be distinct.
    cdef Py_ssize_t i, below
    cdef double pivot, key
    cdef int32_t pivot_index, tie
    cdef uint64_t random = count
    while count > SHORT_RUN and wanted > 0:
        random = random * 6364136223846793005ULL + 1442695040888963407ULL
        i = count // 4 + (random >> 33) % (count // 2)
        count -= 1
        pivot, pivot_index, below = distance[i], index[i], 0
        distance[i], index[i] = distance[count], index[count]
        for i in range(count):
            key, tie = distance[i], index[i]
            distance[i], index[i] = distance[below], index[below]
            distance[below], index[below] = key, tie
            below += (key < pivot) | ((key <= pivot) & (tie < pivot_index))
        distance[count], index[count] = distance[below], index[below]
        distance[below], index[below] = pivot, pivot_index
        sort_first(distance, index, below, wanted)
        distance, index = distance + below + 1, index + below + 1
        count, wanted = count - below, wanted - below - 1
    if wanted > 0:
        sort_short(distance, index, count)
