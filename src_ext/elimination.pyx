"""Orders of elimination for sparse symmetric patterns."""

include "common.pxi"
include "edges.pxi"

cdef enum:
    VERTEX  # not yet eliminated
    CLIQUE  # eliminated: it stands for the clique on its remaining neighbours
    ABSORBED  # its clique lies within a later one

cdef struct Node:
    int32_t state, links, degree, previous, next
    int32_t stamp  # the last step that touched it
    int32_t size, outside  # a clique's members, and those not in the newest clique
    int64_t members


cdef inline void enlist(Node* nodes, int32_t* first, int32_t v) noexcept nogil:
    cdef int32_t after = first[nodes[v].degree]
    nodes[v].previous, nodes[v].next, first[nodes[v].degree] = -1, after, v
    if after >= 0:
        nodes[after].previous = v


cdef inline void delist(Node* nodes, int32_t* first, int32_t v) noexcept nogil:
    if nodes[v].previous >= 0:
        nodes[nodes[v].previous].next = nodes[v].next
    else:
        first[nodes[v].degree] = nodes[v].next
    if nodes[v].next >= 0:
        nodes[nodes[v].next].previous = nodes[v].previous


cdef inline int32_t merge_cliques(
    Node* nodes, const int32_t* links, int32_t pivot, int32_t step, const int32_t* fill,
    int32_t* clique,
) noexcept nogil:
    # Write the pivot's neighbours, direct or through a clique, and return their number.
    cdef int32_t v, size = 0
    cdef Py_ssize_t i, j, count
    cdef const int32_t* members
    cdef Node* link
    nodes[pivot].stamp = step
    for i in range(nodes[pivot].links):
        link = &nodes[links[i]]
        members, count = &links[i], link.state == VERTEX
        if link.state == CLIQUE:
            members, count, link.state = fill + link.members, link.size, ABSORBED
        for j in range(count):
            v = members[j]
            clique[size] = v
            size += nodes[v].stamp != step
            nodes[v].stamp = step
    return size


cdef inline int64_t relink(
    Node* nodes, int32_t* links, int32_t v, int32_t pivot, int32_t step
) noexcept nogil:
    # Replace the links of v that the new clique covers, and bound its degree outside it.
    cdef Py_ssize_t i, kept = 0
    cdef int64_t degree = 0, adds
    cdef Node* link
    for i in range(nodes[v].links):
        link = &nodes[links[i]]
        adds = (link.state == CLIQUE) * link.outside + (link.state == VERTEX) * (link.stamp != step)
        links[kept] = links[i]
        kept += adds > 0
        degree += adds
        if link.state == CLIQUE and adds == 0 and links[i] != pivot:
            link.state = ABSORBED
    links[kept] = pivot
    nodes[v].links = kept + 1
    return degree


def minimum_degree(graph, double budget):
    """Order a simple undirected graph by approximate minimum degree (Amestoy, Davis and Duff).

    Returns the order and, as CSR rows in that order, each vertex's neighbours when its turn
    comes. Returns None as soon as the squares of their counts are set to sum past `budget`.
    """
    cdef Edges g = edges_of(graph)
    cdef Arena arena = Arena()
    cdef IntList fill = IntList()
    cdef Node* nodes = <Node*>arena.take(g.n, sizeof(Node))
    cdef int32_t* first = <int32_t*>arena.take(g.n + 1, 4)
    cdef int32_t* links = <int32_t*>arena.take(g.start[g.n], 4)
    orders, starts = np.empty(g.n, np.int32), np.zeros(g.n + 1, np.int64)
    cdef int32_t[::1] order = orders
    cdef int64_t[::1] start = starts
    cdef int32_t step, v, pivot, size, least = 0
    cdef Py_ssize_t i, e, work = 0
    cdef int64_t degree
    cdef int32_t* clique
    cdef Node* link
    with nogil:
        memcpy(links, g.head, g.start[g.n] * 4)
        memset(first, -1, (g.n + 1) * 4)
        for v in range(g.n):
            nodes[v].state, nodes[v].stamp, nodes[v].outside, nodes[v].size = VERTEX, -1, 0, 0
            nodes[v].links = nodes[v].degree = g.start[v + 1] - g.start[v]
            enlist(nodes, first, v)
        for step in range(g.n):
            while first[least] < 0:
                least += 1
            if not fill.reserve(g.n - step + 1):
                break
            pivot = order[step] = first[least]
            delist(nodes, first, pivot)
            clique = fill.items + fill.size
            size = merge_cliques(nodes, links + g.start[pivot], pivot, step, fill.items, clique)
            budget -= <double>size * size
            if budget < <double>size * size * min(g.n - step, 8 * <int64_t>size) / 3:
                with gil:
                    return None
            for i in range(size):
                v = clique[i]
                for e in range(g.start[v], g.start[v] + nodes[v].links):
                    link = &nodes[links[e]]
                    if link.state == CLIQUE:
                        link.outside = (link.outside if link.stamp == step else link.size) - 1
                        link.stamp = step
                budget -= 4 * nodes[v].links
                work += nodes[v].links
            nodes[pivot].state, nodes[pivot].outside = CLIQUE, 0
            nodes[pivot].members, nodes[pivot].size = fill.size, size
            for i in range(size):
                v = clique[i]
                degree = min(relink(nodes, links + g.start[v], v, pivot, step), nodes[v].degree)
                delist(nodes, first, v)
                nodes[v].degree = min(degree + size - 1, g.n - step - 2)
                enlist(nodes, first, v)
                least = min(least, nodes[v].degree)
            fill.size += size
            start[step + 1] = fill.size
            if work > 10_000_000:
                work = check_interrupt()
    return orders, starts, fill.array()


def postorder(const int64_t[::1] start, const int32_t[::1] later):
    """New numbers that make each subtree of the elimination tree a run, ending in its root."""
    cdef Py_ssize_t v, e, n = start.shape[0] - 1
    result = np.empty(n, np.int32)
    cdef int32_t[::1] number = result
    cdef int32_t[::1] parent = np.full(n, n, np.int32)
    cdef int32_t[::1] size = np.ones(n + 1, np.int32)
    cdef int32_t[::1] end = np.full(n + 1, n, np.int32)
    with nogil:
        for v in range(n):
            for e in range(start[v], start[v + 1]):
                parent[v] = min(parent[v], later[e])
            size[parent[v]] += size[v]
        for v in range(n - 1, -1, -1):
            number[v] = end[v] = end[parent[v]] - 1
            end[parent[v]] -= size[v]
    return result


cdef transpose(const int32_t[::1] label, const int64_t[::1] start, const int32_t[::1] entries):
    # Row r of the input is called label[r]. The rows of the result are sorted.
    cdef Py_ssize_t r, e, n = label.shape[0]
    starts, rows = np.zeros(n + 2, np.int64), np.empty(entries.shape[0], np.int32)
    cdef int64_t[::1] at = starts
    cdef int32_t[::1] row = rows
    cdef int32_t[::1] labelled = np.empty(n, np.int32)
    with nogil:
        for e in range(entries.shape[0]):
            at[entries[e] + 2] += 1
        for r in range(n):
            at[r + 2] += at[r + 1]
            labelled[label[r]] = r
        for r in range(n):
            for e in range(start[labelled[r]], start[labelled[r] + 1]):
                row[at[entries[e] + 1]] = r
                at[entries[e] + 1] += 1
    return starts[:n + 1], rows


def sorted_fill(label, start, later):
    """The filled pattern with its rows in the order of `label`, and its transpose; both sorted."""
    below = transpose(label, start, later)
    return transpose(np.arange(len(label), dtype=np.int32), below[0], below[1]), below
