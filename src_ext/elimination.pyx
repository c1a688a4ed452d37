"""Approximate minimum degree (Amestoy, Davis and Duff), on the quotient graph."""

include "common.pxi"
include "edges.pxi"

cdef enum:
    VERTEX  # not yet eliminated
    MERGED  # to be eliminated along with `parent`
    CLIQUE  # eliminated: it stands for the clique on its remaining neighbours
    ABSORBED  # its clique lies within that of `parent`

cdef struct Node:
    int32_t state
    int32_t weight  # the vertices that it stands for, or those in its clique
    int32_t outside  # the weight that it adds to a member of the newest clique
    int32_t stamp  # the last step that touched it
    int32_t links, degree, previous, next, parent, size
    int64_t members

cdef struct Quotient:
    Node* nodes
    const int64_t* start
    int32_t* links  # each vertex's neighbouring vertices and cliques
    int32_t* by_degree
    int32_t* by_hash
    int32_t* seen
    int32_t step, pivot


cdef inline void enlist(Quotient* q, int32_t v) noexcept nogil:
    cdef int32_t after = q.by_degree[q.nodes[v].degree]
    q.nodes[v].previous, q.nodes[v].next, q.by_degree[q.nodes[v].degree] = -1, after, v
    if after >= 0:
        q.nodes[after].previous = v


cdef inline void delist(Quotient* q, int32_t v) noexcept nogil:
    cdef Node* node = &q.nodes[v]
    if node.previous >= 0:
        q.nodes[node.previous].next = node.next
    else:
        q.by_degree[node.degree] = node.next
    if node.next >= 0:
        q.nodes[node.next].previous = node.previous


cdef inline int32_t form_clique(Quotient* q, const int32_t* pool, int32_t* clique) noexcept nogil:
    # List the pivot's neighbours, direct or through a clique, and return their number.
    cdef int32_t size = 0
    cdef Py_ssize_t e, j, count
    cdef const int32_t* members
    cdef Node* node
    q.nodes[q.pivot].stamp, q.nodes[q.pivot].outside = q.step, 0
    for e in range(q.start[q.pivot], q.start[q.pivot] + q.nodes[q.pivot].links):
        node, members, count = &q.nodes[q.links[e]], &q.links[e], 1
        if node.state == CLIQUE:
            members, count = pool + node.members, node.size
            node.state, node.parent, node.outside = ABSORBED, q.pivot, 0
        for j in range(count):
            node = &q.nodes[members[j]]
            if node.state == VERTEX and node.stamp != q.step:
                node.stamp, node.outside, clique[size] = q.step, 0, members[j]
                size += 1
    return size


cdef inline void subtract_member(Quotient* q, int32_t v) noexcept nogil:
    cdef Py_ssize_t e
    cdef Node* link
    for e in range(q.start[v], q.start[v] + q.nodes[v].links):
        link = &q.nodes[q.links[e]]
        if link.state == CLIQUE:
            link.outside = link.outside if link.stamp == q.step else link.weight
            link.outside, link.stamp = link.outside - q.nodes[v].weight, q.step


cdef inline int64_t relink(Quotient* q, int32_t v) noexcept nogil:
    # Replace the links that the new clique covers. Returns a bound on the degree outside it, and
    # leaves a hash of the links in `previous`.
    cdef int32_t* links = q.links + q.start[v]
    cdef Py_ssize_t i, kept = 0
    cdef int64_t degree = 0
    cdef uint32_t total = 0
    cdef Node* link
    for i in range(q.nodes[v].links):
        link = &q.nodes[links[i]]
        if link.outside == 0 and link.state == CLIQUE:
            link.state, link.parent = ABSORBED, q.pivot
        links[kept] = links[i]
        total += <uint32_t>links[i] * (link.outside > 0)
        kept += link.outside > 0
        degree += link.outside
    links[kept] = q.pivot
    q.nodes[v].links, q.nodes[v].previous = kept + 1, total & 0x7fffffff
    return degree


cdef inline void merge_twins(Quotient* q, int32_t v) noexcept nogil:
    # Merge the later vertices in v's hash chain that have exactly its links.
    cdef Node* node = &q.nodes[v]
    cdef Node* twin
    cdef int32_t w = node.next
    cdef Py_ssize_t i, same
    while w >= 0:
        twin = &q.nodes[w]
        if twin.state == VERTEX and twin.previous == node.previous and twin.links == node.links:
            for i in range(node.links):
                q.seen[q.links[q.start[v] + i]] = v
            same = 0
            for i in range(node.links):
                same += q.seen[q.links[q.start[w] + i]] == v
            for i in range(node.links):
                q.seen[q.links[q.start[v] + i]] = -1
            if same == node.links:
                node.weight += twin.weight
                twin.state, twin.parent = MERGED, v
        w = twin.next


cdef inline int32_t update_members(Quotient* q, const int32_t* clique, int32_t size) noexcept nogil:
    # Returns the weight of the members that have no other links, and so go with the pivot.
    cdef Py_ssize_t i, slot
    cdef int32_t along = 0
    cdef int64_t degree
    cdef Node* node
    for i in range(size):
        delist(q, clique[i])
        subtract_member(q, clique[i])
        q.by_hash[i] = -1
    for i in range(size):
        node, degree = &q.nodes[clique[i]], relink(q, clique[i])
        if degree == 0:
            node.state, node.parent, along = MERGED, q.pivot, along + node.weight
        else:
            slot = <uint64_t>(<uint32_t>node.previous * 2654435761U) * size >> 32
            node.degree, node.next = min(degree, node.degree), q.by_hash[slot]
            q.by_hash[slot] = clique[i]
    for i in range(size - 1, -1, -1):
        if q.nodes[clique[i]].state == VERTEX:
            merge_twins(q, clique[i])
    return along


def minimum_degree(graph, double budget):
    """Group the vertices of a simple undirected graph into fronts, in order of elimination.

    Returns each vertex's front, and for each front its parent (or -1), its own number of
    vertices and the number of later ones that they touch. Returns None as soon as it is plain
    that the squares of the vertices' degrees at their turn will sum past `budget`.
    """
    cdef Edges g = edges_of(graph)
    cdef Arena arena = Arena()
    cdef IntList pool = IntList()
    cdef Node* nodes = <Node*>arena.take(g.n, sizeof(Node))
    cdef Quotient q = Quotient(
        nodes, g.start, <int32_t*>arena.take(g.start[g.n], 4), <int32_t*>arena.take(g.n + 1, 4),
        <int32_t*>arena.take(g.n, 4), <int32_t*>arena.take(g.n, 4), 0, 0,
    )
    table = np.empty((4, g.n), np.int32)
    cdef int32_t[::1] front = table[0], parent = table[1], own = table[2], boundary = table[3]
    cdef int32_t v, size, mass, least = 0, left = g.n
    cdef Py_ssize_t i, work = 0
    cdef int32_t* clique
    cdef Node* node
    with nogil:
        memcpy(q.links, g.head, g.start[g.n] * 4)
        memset(q.by_degree, -1, (g.n + 1) * 4)
        for v in range(g.n):
            size, q.seen[v], front[v] = g.start[v + 1] - g.start[v], -1, -1
            nodes[v] = Node(VERTEX, 1, 1, -1, size, size, -1, -1, -1, 0, 0)
            enlist(&q, v)
        while left and pool.reserve(left):
            while q.by_degree[least] < 0:
                least += 1
            q.pivot, clique, mass = q.by_degree[least], pool.items + pool.size, 0
            delist(&q, q.pivot)
            size = form_clique(&q, pool.items, clique)
            for i in range(size):
                mass += nodes[clique[i]].weight
                work += nodes[clique[i]].links
                budget -= 4 * nodes[clique[i]].links
            v = update_members(&q, clique, size)
            node, mass = &nodes[q.pivot], mass - v
            front[q.pivot], own[q.step], boundary[q.step] = q.step, node.weight + v, mass
            left -= own[q.step]
            node.state, node.weight, node.members = CLIQUE, mass, pool.size
            for i in range(size):
                v = clique[i]
                if nodes[v].state == VERTEX:
                    nodes[v].outside = nodes[v].weight
                    nodes[v].degree = min(<int64_t>nodes[v].degree + mass, left) - nodes[v].weight
                    enlist(&q, v)
                    least, clique[node.size] = min(least, nodes[v].degree), v
                    node.size += 1
            pool.size += node.size
            budget -= own[q.step] * (mass + own[q.step] / 2.0) ** 2
            q.step += 1
            if budget < <double>mass * mass * min(left, 8 * <int64_t>mass) / 3:
                with gil:
                    return None
            if work > 10_000_000:
                work = check_interrupt()
        for v in range(g.n * (left == 0)):
            if nodes[v].state != MERGED:
                parent[front[v]] = front[nodes[v].parent] if nodes[v].state == ABSORBED else -1
            i = v
            while front[i] < 0:
                i = nodes[i].parent
            size, i = front[i], v
            while front[i] < 0:
                front[i], i = size, nodes[i].parent
    if left:
        raise MemoryError("no memory left to order the graph")
    return table[0], table[1, :q.step], table[2, :q.step], table[3, :q.step]
