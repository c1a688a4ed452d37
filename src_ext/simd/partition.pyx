"""Build a k-d tree."""

include "common.pxi"
include "simd.pxi"
include "norms.pxi"
include "exact.pxi"
include "nodes.pxi"

LEAF_SIZE = LEAF
NODE_BYTES = sizeof(Node)


cdef void select_key(uint64_t* keys, Py_ssize_t count, Py_ssize_t wanted) noexcept nogil:
    # Quickselect on distinct keys, with no branch on them in the partition.
    cdef Py_ssize_t i, below, a, b, c
    cdef uint64_t key, pivot, random = keys[0]
    while count > 1:
        random = random * 6364136223846793005ULL + 1442695040888963407ULL
        a, b, c = ((random >> 32) * count) >> 32, wanted, ((random & 0xffffffffU) * count) >> 32
        pivot = max(min(keys[a], keys[b]), min(max(keys[a], keys[b]), keys[c]))
        i = a if keys[a] == pivot else b if keys[b] == pivot else c
        keys[i], below = keys[count - 1], 0
        for i in range(count - 1):
            key = keys[i]
            keys[i] = keys[below]
            keys[below] = key
            below += key < pivot
        keys[count - 1] = keys[below]
        keys[below] = pivot
        if wanted == below:
            return
        if wanted < below:
            count = below
        else:
            keys, count, wanted = keys + below + 1, count - below - 1, wanted - below - 1


cdef inline int widest_axis(
    const real* data, Py_ssize_t d, const uint64_t* keys, Py_ssize_t count, real* low
) noexcept nogil:
    # Judged on a sample.
    cdef Py_ssize_t i, j, axis = 0, step = max(1, count // (16 if count < 1024 else 128))
    cdef real* high = low + d
    cdef const real* row
    for j in range(d):
        low[j] = high[j] = data[<uint32_t>keys[count - 1] * d + j]
    for i from 0 <= i < count by step:
        row = data + <uint32_t>keys[i] * d
        for j in range(d):
            low[j], high[j] = min(low[j], row[j]), max(high[j], row[j])
    for j in range(d):
        if high[j] - low[j] > high[axis] - low[axis]:
            axis = j
    return axis


cdef void split(
    const real* data, Py_ssize_t d, uint64_t* keys, Node* nodes, Py_ssize_t at, Py_ssize_t first,
    Py_ssize_t last, bint recurse, real* scratch,
) noexcept nogil:
    # A key is a point's index under the leading bits of its coordinate. Boxes are fitted to the
    # points afterwards, so a split that is only roughly right does no harm.
    cdef Py_ssize_t i, leaves = (last - first + LEAF - 1) // LEAF
    cdef Py_ssize_t middle = first + (leaves + 1) // 2 * LEAF
    cdef double origin, offset
    cdef int64_t bits = 0
    nodes[at].first, nodes[at].right = first, 0
    if leaves == 1:
        return
    cdef int axis = widest_axis(data, d, keys + first, last - first, scratch)
    origin = data[<uint32_t>keys[middle] * d + axis]
    for i in range(first, last):
        offset = data[<uint32_t>keys[i] * d + axis] - origin
        memcpy(&bits, &offset, 8)
        keys[i] = (<uint64_t>(bits ^ (bits >> 63 | 1ULL << 63)) >> 32 << 32) | <uint32_t>keys[i]
    select_key(keys + first, last - first, middle - first)
    nodes[at].axis, nodes[at].cut = axis, data[<uint32_t>keys[middle] * d + axis]
    nodes[at].right = at + (leaves + 1) // 2 * 2
    if recurse:
        split(data, d, keys, nodes, at + 1, first, middle, True, scratch)
        split(data, d, keys, nodes, nodes[at].right, middle, last, True, scratch)


def grow(const real[:, ::1] points, uint64_t[::1] keys, uint8_t[::1] table, subtree, bint whole):
    """Split the root of `(node, first, last)`, or all of it. Returns the subtrees left to do."""
    cdef Py_ssize_t at = subtree[0], first = subtree[1], last = subtree[2]
    cdef Node* nodes = <Node*>&table[0]
    cdef Arena arena = Arena()
    cdef real* scratch = <real*>arena.take(2 * points.shape[1], sizeof(real))
    with nogil:
        split(&points[0, 0], points.shape[1], &keys[0], nodes, at, first, last, whole, scratch)
    if whole or not nodes[at].right:
        return []
    middle = first + (nodes[at].right - at) // 2 * LEAF
    return [(at + 1, first, middle), (nodes[at].right, middle, last)]


def fit_boxes(
    points, const int32_t[::1] order, uint8_t[::1] table, double[:, ::1] ordered,
    double[:, ::1] boxes, Py_ssize_t start, Py_ssize_t stop,
):
    """Bound the nodes start:stop, whose later children are done, and copy their leaves' points."""
    cdef Rows rows = rows_of(points)
    cdef Node* nodes = <Node*>&table[0]
    cdef Node* node
    cdef Py_ssize_t at, i, j, d = rows.d
    with nogil:
        for at in range(stop - 1, start - 1, -1):
            node = &nodes[at]
            if node.right:
                node.least_index = min(nodes[at + 1].least_index, nodes[node.right].least_index)
                for j in range(d):
                    boxes[at, j] = min(boxes[at + 1, j], boxes[node.right, j])
                    boxes[at, d + j] = max(boxes[at + 1, d + j], boxes[node.right, d + j])
                continue
            node.least_index = order[node.first]
            for j in range(d):
                boxes[at, j], boxes[at, d + j] = INFINITY, -INFINITY
            for i in range(node.first, min(node.first + LEAF, rows.n)):
                read_row(&rows, order[i], &ordered[i, 0])
                node.least_index = min(node.least_index, order[i])
                for j in range(d):
                    boxes[at, j] = min(boxes[at, j], ordered[i, j])
                    boxes[at, d + j] = max(boxes[at, d + j], ordered[i, j])


def locate(queries, const uint8_t[::1] table, int64_t[::1] leaves):
    """The leaf in which each query falls."""
    cdef Rows rows = rows_of(queries)
    cdef const Node* nodes = <const Node*>&table[0]
    cdef Py_ssize_t i, r, count, busy
    cdef Py_ssize_t at[16]
    cdef const Node* node
    with nogil:
        # Sixteen descents at a time, so that their cache misses overlap.
        for i in range(0, rows.n, 16):
            count = busy = min(16, rows.n - i)
            memset(at, 0, sizeof(at))
            while busy:
                busy = 0
                for r in range(count):
                    node = &nodes[at[r]]
                    if node.right:
                        busy = entry_of(&rows, i + r, node.axis) > node.cut
                        at[r] += 1 + busy * (node.right - at[r] - 1)
                        busy = 1
            for r in range(count):
                leaves[i + r] = at[r]
