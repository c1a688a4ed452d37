# Bellman-Ford for a batch of sources, in Yen's order: the vertices are swept to and fro, and
# each sweep follows only the edges that point its way.

cdef enum:
    WIDTH = 32
    VECS = WIDTH // DLANES
    MOST_COPIED = 40  # edges a vertex; longer lists stream well in place, and a copy would be large
    FULL_SWEEPS = 4  # that reach nearly every vertex, so marking them would not pay
    BOTH_WAYS = 3


cdef struct Span:
    int64_t start, stop


cdef struct Sweeps:
    Py_ssize_t count
    const int32_t* order
    Edges edges
    Span* spans[2]  # the edges into each place in the order, going out and coming back
    int32_t* place  # NULL if `edges` are the graph's own


cdef Sweeps new_sweeps(Arena arena, Edges* incoming) except *:
    cdef Py_ssize_t n = incoming.n, total = incoming.start[n]
    cdef Sweeps sweeps
    sweeps.edges, sweeps.place = incoming[0], NULL
    sweeps.spans[0] = <Span*>arena.take(2 * n, sizeof(Span))
    sweeps.spans[1] = sweeps.spans[0] + n
    if total <= MOST_COPIED * n:
        sweeps.place = <int32_t*>arena.zeros(n, 4)
        sweeps.edges.head = <int32_t*>arena.take(total, 4)
        sweeps.edges.weight = <double*>arena.take(total, 8)
    return sweeps


cdef void arrange(
    Sweeps* sweeps, Edges* incoming, const int32_t* order, Py_ssize_t count
) noexcept nogil:
    # Copy edges in the order that they will be read: those from earlier vertices fill the arrays
    # from the front, the others from the back.
    cdef Py_ssize_t i, k, e, v, earlier, front = 0, back = incoming.start[incoming.n]
    cdef int32_t* head = <int32_t*>sweeps.edges.head
    cdef double* weight = <double*>sweeps.edges.weight
    cdef int32_t* place = sweeps.place
    sweeps.order, sweeps.count = order, count
    if place == NULL:
        for i in range(count):
            v = order[i]
            sweeps.spans[0][i] = sweeps.spans[1][i] = Span(incoming.start[v], incoming.start[v + 1])
        return
    for i in range(count):
        place[order[i]] = i
    for i in range(count):
        prefetch(&incoming.start[order[min(i + 16, count - 1)]])
        e = incoming.start[order[min(i + 8, count - 1)]]
        for k in range(3):
            prefetch(incoming.head + e + 8 * k)
            prefetch(incoming.weight + e + 8 * k)
        v = order[i]
        sweeps.spans[0][i].start, sweeps.spans[1][i].stop = front, back
        for e in range(incoming.start[v], incoming.start[v + 1]):
            head[front] = head[back - 1] = incoming.head[e]
            weight[front] = weight[back - 1] = incoming.weight[e]
            earlier = place[head[front]] < i
            front, back = front + earlier, back - 1 + earlier
        sweeps.spans[0][i].stop, sweeps.spans[1][i].start = front, back


cdef inline void pull(
    Edges* incoming, Py_ssize_t start, Py_ssize_t stop, const vec* distance, vec* best
) noexcept nogil:
    # Lower `best` by some edges, for all sources at once.
    cdef Py_ssize_t e, k
    cdef const vec* tail
    cdef vec weight
    for e in range(start, stop):
        tail = distance + <Py_ssize_t>incoming.head[e] * VECS
        weight = vlike(best[0], incoming.weight[e])
        for k in range(VECS):
            best[k] = vmin(best[k], tail[k] + weight)


cdef inline void fill_infinite(vec* values) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(VECS):
        values[k] = vlike(values[0], INFINITY)


cdef bint settle(
    Sweeps* sweeps, Edges* outgoing, const int32_t[::1] sources, uint8_t* stale, vec* distance,
    double budget,
) noexcept nogil:
    # `stale` has a bit for each way of sweeping that must visit the vertex again.
    cdef Py_ssize_t i, at, k, e, v, way, sweep = 0, last = sweeps.count - 1
    cdef Edges edges = sweeps.edges
    cdef const int32_t* order = sweeps.order
    cdef Span span
    cdef vec best[VECS]
    cdef unsigned int lowered
    cdef bint changed = True
    for v in range(outgoing.n):
        fill_infinite(distance + v * VECS)
    for i in range(sources.shape[0]):
        if vec is vf:
            (<float*>(distance + <Py_ssize_t>sources[i] * VECS))[i] = 0
        else:
            (<double*>(distance + <Py_ssize_t>sources[i] * VECS))[i] = 0
    while changed and budget > 0:
        changed, way, budget = sweep == 0, sweep & 1, budget - last // 4
        if sweep < FULL_SWEEPS:
            memset(stale, 1 << way, outgoing.n)
        for i in range(last + 1):
            if sweep < FULL_SWEEPS:
                v = order[max(last - i - 6, 0) if way else min(i + 6, last)]
                for k in range(4):
                    prefetch(<char*>(distance + v * VECS) + 64 * k)
            at = last - i if way else i
            v = order[at]
            if not stale[v] & (1 << way):
                continue
            stale[v] ^= 1 << way
            span, lowered = sweeps.spans[way][at], 0
            fill_infinite(&best[0])
            pull(&edges, span.start, span.stop, distance, &best[0])
            budget -= span.stop - span.start + 2
            for k in range(VECS):
                lowered |= lanes_lt(best[k], distance[v * VECS + k])
            if lowered:
                changed = True
                for k in range(VECS):
                    distance[v * VECS + k] = vmin(best[k], distance[v * VECS + k])
                if sweep + 1 >= FULL_SWEEPS:  # the next sweep visits only what is marked
                    for e in range(outgoing.start[v], outgoing.start[v + 1]):
                        stale[outgoing.head[e]] = BOTH_WAYS
        sweep += 1
    return not changed
