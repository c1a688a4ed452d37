# Dijkstra's algorithm on a 4-ary heap with decrease-key.

cdef struct Heap:
    Py_ssize_t size
    double* key  # infinite past the end, so that every node has four children
    int32_t* vertex
    int32_t* place


cdef Heap new_heap(Arena arena, Py_ssize_t n) except *:
    return Heap(
        0, <double*>arena.take(n + 4, 8), <int32_t*>arena.take(n + 4, 4),
        <int32_t*>arena.take(n, 4),
    )


cdef inline void heap_set(Heap* heap, Py_ssize_t at, double key, int32_t v) noexcept nogil:
    heap.key[at], heap.vertex[at], heap.place[v] = key, v, at


cdef inline void heap_raise(Heap* heap, Py_ssize_t at, double key, int32_t v) noexcept nogil:
    cdef Py_ssize_t parent
    while at > 0 and key < heap.key[(at - 1) >> 2]:
        parent = (at - 1) >> 2
        heap_set(heap, at, heap.key[parent], heap.vertex[parent])
        at = parent
    heap_set(heap, at, key, v)


cdef inline void heap_push(Heap* heap, double key, int32_t v) noexcept nogil:
    heap.size += 1
    heap.key[heap.size] = heap.key[heap.size + 1] = heap.key[heap.size + 2] = INFINITY
    heap_raise(heap, heap.size - 1, key, v)


cdef inline int32_t heap_pop(Heap* heap) noexcept nogil:
    # Sink the hole to a leaf without branching on keys, then put the last entry there.
    cdef int32_t top = heap.vertex[0]
    cdef Py_ssize_t at = 0, child = 1, left, right
    heap.size -= 1
    cdef double* key = heap.key
    cdef double last = key[heap.size]
    key[heap.size] = INFINITY
    while child < heap.size:
        left = child + (key[child + 1] < key[child])
        right = child + 2 + (key[child + 3] < key[child + 2])
        child = left + (right - left) * (key[right] < key[left])
        heap_set(heap, at, key[child], heap.vertex[child])
        at, child = child, 4 * child + 1
    if heap.size:
        heap_raise(heap, at, last, heap.vertex[heap.size])
    return top


cdef Py_ssize_t dijkstra(
    Edges* g, Heap* heap, const int32_t* sources, Py_ssize_t count, double* distance,
    int32_t* before, int32_t* settled,
) noexcept nogil:
    # Distances from the nearest of some distinct sources. Returns the number of vertices reached.
    # `before` (predecessors) and `settled` (the vertices by distance) may be NULL.
    cdef Py_ssize_t e, reached = 0
    cdef int32_t u, v
    cdef double base, through
    for e in range(g.n):
        distance[e] = INFINITY
    for e in range(count):
        distance[sources[e]] = 0
        heap_push(heap, 0, sources[e])
    while heap.size:
        u = heap_pop(heap)
        prefetch(&g.head[g.start[heap.vertex[0]]])
        prefetch(&g.weight[g.start[heap.vertex[0]]])
        if settled != NULL:
            settled[reached] = u
        reached += 1
        base = distance[u]
        for e in range(g.start[u], g.start[u + 1]):
            v, through = g.head[e], base + g.weight[e]
            if through < distance[v]:
                if distance[v] == INFINITY:
                    heap_push(heap, through, v)
                else:
                    heap_raise(heap, heap.place[v], through, v)
                distance[v] = through
                if before != NULL:
                    before[v] = u
    return reached
