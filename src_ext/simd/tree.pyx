"""Search a k-d tree with a packet of nearby queries, one in each lane."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer

include "common.pxi"
include "simd.pxi"
include "norms.pxi"
include "exact.pxi"
include "sorting.pxi"
include "nodes.pxi"

cdef enum:
    PACKET_SPAN = 32  # a packet's queries lie within this many nodes

cdef struct Tree:
    Py_ssize_t n, d
    const Node* nodes
    const double* boxes
    const double* points
    const int32_t* index

cdef struct Packet:
    Py_ssize_t k  # 0 to collect everything within `limit`
    Py_ssize_t count, steps
    const int32_t* rows
    bint rooted  # distances are the square roots of the sums
    vd* query
    double* centre
    vd* distance  # each lane's best so far, in order
    vd* index
    vd own  # the index that each lane must skip
    vd limit  # no larger sum can matter


cdef inline bint improves(Packet* packet, vd total, double index, vd* distance) noexcept nogil:
    # Could a point with this sum and index enter any lane's list?
    if not lanes_le(total, packet.limit):
        return False
    if packet.k == 0:
        return True
    distance[0] = total
    if packet.rooted:
        distance[0] = vsqrt(total)
    return dlanes(precedes(
        distance[0], dsplat(index), packet.distance[packet.k - 1], packet.index[packet.k - 1]
    ))


cdef inline void insert(Packet* packet, vd distance, vd index) noexcept nogil:
    cdef vd* distances = packet.distance
    cdef vd* indices = packet.index
    cdef Py_ssize_t t = packet.k - 1
    cdef vmask above, here = precedes(distance, index, distances[t], indices[t])
    while t > 0 and (t & 15 or dlanes(here)):
        above = precedes(distance, index, distances[t - 1], indices[t - 1])
        distances[t] = vmax(distances[t - 1], vmin(distance, distances[t]))
        indices[t] = vwhere(above, indices[t - 1], vwhere(here, index, indices[t]))
        here, t = above, t - 1
    distances[t], indices[t] = vmin(distance, distances[t]), vwhere(here, index, indices[t])
    packet.steps += packet.k - t
    packet.limit = distances[packet.k - 1]
    if packet.rooted:
        packet.limit = vfma(packet.limit * packet.limit, dsplat(1 + 1e-15), dsplat(1e-307))


cdef inline void scan_leaf(
    int norm, Py_ssize_t d, Tree* tree, Py_ssize_t first, Packet* packet, IntList found
) noexcept nogil:
    cdef Py_ssize_t i, j, count = min(LEAF, tree.n - first)
    cdef vd totals[LEAF]
    cdef vd total, index, distance = dsplat(0)
    cdef unsigned int lanes, hopeful = 0
    cdef const double* points = tree.points + first * d  # padded to a whole leaf
    for i in range(LEAF):
        totals[i] = dsplat(0)
    for j in range(d):
        for i in range(LEAF):
            totals[i] = add_gap(norm, totals[i], dsplat(points[i * d + j]) - packet.query[j])
    for i in range(LEAF):
        hopeful |= (lanes_le(totals[i], packet.limit) != 0) << i
    hopeful &= (1 << count) - 1
    packet.steps += 8 + 2 * d
    while hopeful:
        i = lowest_bit(hopeful)
        hopeful &= hopeful - 1
        index = dsplat(tree.index[first + i])
        total = vwhere(vlt(vabs(index - packet.own), dsplat(1)), dsplat(INFINITY), totals[i])
        if packet.k == 0:
            lanes = lanes_le(total, packet.limit) & ((1 << packet.count) - 1)
            while lanes:
                found.append_pair(packet.rows[lowest_bit(lanes)], tree.index[first + i])
                lanes &= lanes - 1
        else:
            distance = total
            if packet.rooted:
                distance = vsqrt(total)
            insert(packet, distance, index)


cdef inline void descend(
    int norm, Py_ssize_t d, Tree* tree, Packet* packet, IntList found
) noexcept nogil:
    # Rounding is monotonic, so a box's sum never exceeds that of a point inside it.
    cdef int32_t stack[64]
    cdef Py_ssize_t j, at, depth = 1
    cdef const Node* node
    cdef const double* box
    cdef vd total, inside, distance
    cdef bint rightward
    stack[0] = 0
    while depth:
        depth -= 1
        at = stack[depth]
        node, box, total = &tree.nodes[at], tree.boxes + 2 * d * at, dsplat(0)
        for j in range(d):
            inside = vmin(vmax(packet.query[j], dsplat(box[j])), dsplat(box[d + j]))
            total = add_gap(norm, total, inside - packet.query[j])
        packet.steps += 8 + d
        if not improves(packet, total, node.least_index, &distance):
            continue
        if node.right:
            rightward = packet.centre[node.axis] > node.cut
            stack[depth + rightward], stack[depth + 1 - rightward] = node.right, at + 1
            depth += 2
        else:
            scan_leaf(norm, d, tree, node.first, packet, found)


cdef void search_packet(int norm, Tree* tree, Packet* packet, IntList found) noexcept nogil:
    # Constant arguments give each common case a loop of its own.
    if norm == CITYBLOCK:
        descend(CITYBLOCK, tree.d, tree, packet, found)
    elif norm == CHEBYSHEV:
        descend(CHEBYSHEV, tree.d, tree, packet, found)
    elif tree.d == 2:
        descend(SQEUCLIDEAN, 2, tree, packet, found)
    elif tree.d == 3:
        descend(SQEUCLIDEAN, 3, tree, packet, found)
    else:
        descend(SQEUCLIDEAN, tree.d, tree, packet, found)


cdef void start_packet(int norm, Tree* tree, Packet* packet, IntList found) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(tree.d):
        packet.centre[j] = vsum(packet.query[j]) / DLANES
    for j in range(packet.k):
        packet.distance[j], packet.index[j] = dsplat(INFINITY), dsplat(-1)
    packet.rooted = norm == EUCLIDEAN
    search_packet(norm, tree, packet, found)


cdef void read_lane(
    Packet* packet, Py_ssize_t lane, double* distances, int64_t* indices
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(packet.k):
        distances[j] = (<double*>&packet.distance[j])[lane]
        indices[j] = <int64_t>(<double*>&packet.index[j])[lane]


cdef Packet* new_packet(Arena arena, Py_ssize_t d, Py_ssize_t k) except NULL:
    cdef vd* lists = <vd*>arena.take(2 * k + 2 * d, sizeof(vd))
    cdef Packet* packet = <Packet*>arena.zeros(1, sizeof(Packet))
    packet.k, packet.distance, packet.index = k, lists, lists + k
    packet.query, packet.centre = lists + 2 * k, <double*>(lists + 2 * k + d)
    return packet


cdef object empty = np.empty, INDEX_TYPE = np.dtype(np.int64)


@cython.final
cdef class Index:
    """A built tree. Threads may search it at once."""

    cdef object keep
    cdef Tree tree

    def __cinit__(
        self, const uint8_t[::1] table, const double[:, ::1] boxes, const double[:, ::1] points,
        const int32_t[::1] order,
    ):
        self.keep = table, boxes, points, order
        self.tree = Tree(
            order.shape[0], points.shape[1], <const Node*>&table[0], &boxes[0, 0], &points[0, 0],
            &order[0],
        )

    def search(
        self, int norm, queries, const int32_t[::1] rows, const int64_t[::1] homes,
        Py_ssize_t first, const double[::1] radius, double[:, ::1] distances,
        int64_t[:, ::1] indices,
    ):
        """Search for some rows of `queries`, given in the order of their home leaves.

        If `queries` is None they are the tree's own points, from place `first` on. Fills their
        rows of the two tables, or with `radius` lists (row, point) pairs that may lie within it.
        Returns the pairs and a measure of the work done.
        """
        cdef Tree* tree = &self.tree
        cdef bint own = queries is None
        cdef Rows source = Rows(tree.points, tree.n, tree.d, False) if own else rows_of(queries)
        cdef Arena arena = Arena()
        cdef IntList found = IntList()
        cdef Packet* packet = new_packet(arena, tree.d, distances.shape[1] if radius is None else 0)
        cdef Py_ssize_t i, j, lane, count, at = 0
        cdef double reach
        with nogil:
            while at < rows.shape[0]:
                count = 1
                while count < min(DLANES, rows.shape[0] - at) and (
                    own or homes[at + count] - homes[at] < PACKET_SPAN
                ):
                    count += 1
                packet.rows, packet.count = &rows[at], count
                for lane in range(DLANES):
                    i, reach = at + min(lane, count - 1), INFINITY
                    for j in range(tree.d):
                        (<double*>&packet.query[j])[lane] = entry_of(
                            &source, first + i if own else rows[i], j
                        )
                    for j in range(0, min(packet.k, 32), 8):
                        prefetch(&distances[rows[i], j])
                        prefetch(&indices[rows[i], j])
                    if not packet.k:
                        reach = radius[rows[i]]
                        reach = min(
                            reach * (reach * (1 + 1e-15) if norm == EUCLIDEAN else 1), 1e308
                        )
                    (<double*>&packet.limit)[lane] = reach
                    (<double*>&packet.own)[lane] = rows[i] if own else -1
                start_packet(norm, tree, packet, found)
                for lane in range(count if packet.k else 0):
                    i = rows[at + lane]
                    read_lane(packet, lane, &distances[i, 0], &indices[i, 0])
                at += count
        return found.array(), packet.steps

    def nearest_to_one(self, int norm, query, Py_ssize_t k):
        """The tables for an array of one row, or None unless it is plain and the request sound."""
        cdef Py_buffer view
        cdef Py_ssize_t j
        cdef Tree* tree = &self.tree
        if not 0 < k <= min(tree.n, 512) or query.dtype.kind != "f":
            return None
        cdef Arena arena = Arena()
        cdef Packet* packet = new_packet(arena, tree.d, k)
        PyObject_GetBuffer(query, &view, PyBUF_RECORDS_RO)
        cdef Rows source = Rows(view.buf, 1, 1, view.itemsize == 4)
        cdef bint plain = (
            view.ndim == 2 and view.shape[0] == 1 and view.shape[1] == tree.d
            and view.format[0] in b"fd"
        )
        for j in range(tree.d * plain):
            source.data = <const char*>view.buf + j * view.strides[1]
            packet.query[j] = dsplat(entry_of(&source, 0, 0))
            plain &= fabs(entry_of(&source, 0, 0)) < 1e18
        PyBuffer_Release(&view)
        if not plain:
            return None
        packet.limit, packet.own, packet.count = dsplat(INFINITY), dsplat(-1), 1
        start_packet(norm, tree, packet, None)
        distances, indices = empty((1, k)), empty((1, k), INDEX_TYPE)
        read_lane(packet, 0, <double*>address(distances), <int64_t*>address(indices))
        return distances, indices


cdef void* address(array) except NULL:
    # Far quicker than a typed memoryview, which matters for one query.
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    PyBuffer_Release(&view)
    return view.buf
