# A view of `fastdr.kernels.graph.Graph`, or of a pattern: the same without weights.

cdef struct Edges:
    Py_ssize_t n
    const int64_t* start
    const int32_t* head
    const double* weight


@cython.boundscheck(False)  # it takes the addresses of arrays that may be empty
cdef Edges edges_of(graph) except *:
    # The caller keeps `graph`, and so its arrays, alive.
    cdef const int64_t[::1] start = graph[0]
    cdef const int32_t[::1] head = graph[1]
    cdef const double[::1] weight = graph[2] if len(graph) > 2 else np.empty(0)
    return Edges(start.shape[0] - 1, &start[0], &head[0], &weight[0])
