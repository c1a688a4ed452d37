"""The small dense problems of each row's neighbourhood, one neighbourhood in each lane.

Shorter neighbourhoods in a packet are padded with zeros. All arithmetic is in float64.
"""

include "common.pxi"
include "simd.pxi"
include "edges.pxi"
include "norms.pxi"
include "exact.pxi"

cdef enum:
    STRIP = 64  # columns at a time, when only the Gram matrix is kept

cdef struct Packet:
    Edges patches
    Rows centres, points
    bint distances  # the two hold distances to the points, not features
    double scale
    Py_ssize_t row[DLANES]
    Py_ssize_t size[DLANES]
    Py_ssize_t k  # the largest size
    vd* present  # 1 for a member, 0 for padding
    vd* gaps  # gaps[j * k + a] is column j of member a, less the centre
    vd* gram
    vd* work


cdef inline double* lane_of(vd* values, Py_ssize_t at, Py_ssize_t lane) noexcept nogil:
    return <double*>(values + at) + lane


cdef inline vd load_entries(Rows* rows, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    if rows.single:
        return vwiden(<const float*>rows.data + i * rows.d + j)
    return vwiden(<const double*>rows.data + i * rows.d + j)


cdef inline vd dot(const vd* x, const vd* y, Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    cdef vd even = dsplat(0), odd = dsplat(0)
    cdef Py_ssize_t i
    for i in range(count // 2):
        even = vfma(x[2 * i * step], y[2 * i * step], even)
        odd = vfma(x[(2 * i + 1) * step], y[(2 * i + 1) * step], odd)
    if count & 1:
        even = vfma(x[(count - 1) * step], y[(count - 1) * step], even)
    return even + odd


cdef Packet* new_packet(Arena arena, source, Py_ssize_t start, Py_ssize_t stop) except NULL:
    patches, centres, points, distances, scale = source
    cdef Packet* packet = <Packet*>arena.take(1, sizeof(Packet))
    packet.patches, packet.distances, packet.scale = edges_of(patches), distances, scale
    packet.centres, packet.points = rows_of(centres), rows_of(points)
    cdef Py_ssize_t k = np.diff(patches[0][start:stop + 1]).max(), d = packet.points.d
    cdef Py_ssize_t rank = k if distances else min(k, d)
    packet.present = <vd*>arena.take(k, sizeof(vd))
    packet.gaps = <vd*>arena.take(k * min(d, max(k, STRIP)), sizeof(vd))
    packet.gram = <vd*>arena.take(rank * rank, sizeof(vd))
    packet.work = <vd*>arena.take(4 * k, sizeof(vd))
    return packet


cdef void select_rows(Packet* packet, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t lane, a, i
    cdef double sizes[DLANES]
    packet.k = 0
    for lane in range(DLANES):
        packet.row[lane] = i = min(first + lane, stop - 1)
        sizes[lane] = packet.size[lane] = packet.patches.start[i + 1] - packet.patches.start[i]
        packet.k = max(packet.k, packet.size[lane])
    for a in range(packet.k):
        packet.present[a] = vwhere(vlt(dsplat(a), vwiden(&sizes[0])), dsplat(1), dsplat(0))


cdef inline Py_ssize_t member(Packet* packet, Py_ssize_t lane, Py_ssize_t a) noexcept nogil:
    cdef Py_ssize_t first = packet.patches.start[packet.row[lane]]
    return packet.patches.head[first + min(a, packet.size[lane] - 1)]


cdef void centre_column(Packet* packet, vd* column, Py_ssize_t step) noexcept nogil:
    cdef vd total = dsplat(0), count = dsplat(0)
    cdef Py_ssize_t a
    for a in range(packet.k):
        total, count = total + column[a * step], count + packet.present[a]
    total = total / count
    for a in range(packet.k):
        column[a * step] = vfma(-total, packet.present[a], column[a * step])


cdef void gather(Packet* packet, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t a, j, lane, k = packet.k, whole = count - count % DLANES
    cdef Py_ssize_t members[DLANES]
    cdef vd block[DLANES]
    cdef vd scale
    for a in range(k):
        for lane in range(DLANES):
            members[lane] = member(packet, lane, a)
        scale = packet.present[a] * dsplat(packet.scale)
        for j from 0 <= j < whole by DLANES:
            for lane in range(DLANES):
                block[lane] = load_entries(&packet.points, members[lane], first + j) - load_entries(
                    &packet.centres, packet.row[lane], first + j
                )
            vtranspose(block)
            for lane in range(DLANES):
                packet.gaps[(j + lane) * k + a] = block[lane] * scale
        for lane in range(DLANES):
            for j in range(whole, count):
                lane_of(packet.gaps, j * k + a, lane)[0] = lane_of(&scale, 0, lane)[0] * (
                    entry_of(&packet.points, members[lane], first + j)
                    - entry_of(&packet.centres, packet.row[lane], first + j)
                )


cdef void form_gram(Packet* packet) noexcept nogil:
    # The members' inner products about the centre, from features or by the law of cosines.
    cdef Py_ssize_t a, b, j, lane, count, k = packet.k
    cdef double x, y, z
    cdef vd* gram = packet.gram
    memset(gram, 0, k * k * sizeof(vd))
    if packet.distances:
        for lane in range(DLANES):
            for a in range(packet.size[lane]):
                j = member(packet, lane, a)
                x = packet.scale * entry_of(&packet.centres, packet.row[lane], j)
                for b in range(a + 1):
                    y = entry_of(&packet.centres, packet.row[lane], member(packet, lane, b))
                    z = entry_of(&packet.points, j, member(packet, lane, b))
                    y, z = packet.scale * y, packet.scale * z
                    lane_of(gram, a * k + b, lane)[0] = (x * x + y * y - z * z) / 2
    else:
        for j from 0 <= j < packet.points.d by STRIP:
            count = min(STRIP, packet.points.d - j)
            gather(packet, j, count)
            for a in range(k):
                for b in range(a + 1):
                    gram[a * k + b] = gram[a * k + b] + dot(
                        packet.gaps + a, packet.gaps + b, count, k
                    )
    for a in range(k):
        for b in range(a):
            gram[b * k + a] = gram[a * k + b]


cdef void orthogonalize(vd* columns, Py_ssize_t count, Py_ssize_t k, vd* squares) noexcept nogil:
    # One-sided Jacobi (Hestenes): rotate pairs of columns until all are orthogonal.
    cdef Py_ssize_t _, i, j, a
    cdef vd cross, gap, tangent, cosine, x, y, floor = dsplat(0), one = dsplat(1)
    cdef vmask needed
    cdef bint rotated = True
    for _ in range(60):
        for i in range(count):
            squares[i] = dot(columns + i * k, columns + i * k, k, 1)
            floor = vmax(floor, squares[i] * dsplat(1e-32))
        if not rotated:
            return
        rotated = False
        for i in range(count):
            for j in range(i):
                cross = dot(columns + i * k, columns + j * k, k, 1)
                needed = vlt(squares[i] * squares[j] * dsplat(1e-30 * k), cross * cross) & vlt(
                    floor, vmin(squares[i], squares[j])
                )
                if not dlanes(needed):
                    continue
                rotated, gap = True, (squares[j] - squares[i]) * dsplat(0.5)
                x = vabs(gap) + vsqrt(vfma(gap, gap, cross * cross))
                x = vwhere(vlt(gap, dsplat(0)), -x, x)
                tangent = vwhere(needed, cross / x, dsplat(0))
                x = vsqrt(vfma(tangent, tangent, one))
                cosine = one / x
                squares[i], squares[j] = squares[i] - tangent * cross, squares[j] + tangent * cross
                for a in range(k):
                    x, y = columns[i * k + a], columns[j * k + a]
                    columns[i * k + a] = cosine * vfma(-tangent, y, x)
                    columns[j * k + a] = cosine * vfma(tangent, x, y)


cdef Py_ssize_t decompose(Packet* packet, bint about_mean, vd** vectors) noexcept nogil:
    # Unit eigenvectors of the Gram matrix, unordered, with their values in `work`. Returns how
    # many. Values that are negative or mere rounding become 0.
    cdef Py_ssize_t a, j, k = packet.k, count = packet.points.d
    cdef vd length, shift = dsplat(0), top = dsplat(0)
    cdef vd* values = packet.work
    cdef bint squared = packet.distances or count > k
    if squared:
        form_gram(packet)
        vectors[0], count = packet.gram, k
    else:
        gather(packet, 0, count)
        vectors[0] = packet.gaps
    for j in range(count * about_mean):
        centre_column(packet, vectors[0] + j * k, 1)
    if squared:
        for a in range(k * about_mean):
            centre_column(packet, packet.gram + a, k)
        # Made positive definite, its columns' lengths are the eigenvalues.
        shift = vsqrt(dot(packet.gram, packet.gram, k * k, 1)) * dsplat(1.125)
        for a in range(k):
            packet.gram[a * k + a] = packet.gram[a * k + a] + shift
    orthogonalize(vectors[0], count, k, values)
    for j in range(count):
        length = vsqrt(values[j])
        if squared:
            values[j] = length - shift
        top = vmax(top, values[j])
        length = vmax(length, dsplat(1e-300))
        length = dsplat(1) / length
        for a in range(k):
            vectors[0][j * k + a] = vectors[0][j * k + a] * length
    top = vfma(top, dsplat(1e-26), shift * dsplat(1e-14))
    for j in range(count):
        values[j] = vwhere(vlt(top, values[j]), values[j], dsplat(0))
    return count


cdef void solve_ridge(vd* matrix, Py_ssize_t n, double reg, vd* x) noexcept nogil:
    # Solve (matrix + reg * trace * I) y = x by L D L', in place, from the lower triangle.
    # x has room for n more.
    cdef Py_ssize_t i, j
    cdef vd entry, pivot, ridge = dsplat(0)
    for i in range(n):
        ridge = ridge + matrix[i * n + i]
    ridge = vwhere(vlt(dsplat(0), ridge), ridge * dsplat(reg), dsplat(1))
    cdef vd* scaled = x + n
    for i in range(n):
        for j in range(i):
            scaled[j] = matrix[i * n + j] - dot(scaled, matrix + j * n, j, 1)
        pivot = matrix[i * n + i] + ridge
        for j in range(i):
            matrix[i * n + j] = entry = scaled[j] * matrix[j * n + j]
            pivot = vfma(-entry, scaled[j], pivot)
        pivot = vmax(pivot, ridge)  # as it is in exact arithmetic
        matrix[i * n + i] = dsplat(1) / pivot
        x[i] = x[i] - dot(x, matrix + i * n, i, 1)
    for i in range(n):
        x[i] = x[i] * matrix[i * n + i]
    for i in range(n - 1, 0, -1):
        for j in range(i):
            x[j] = vfma(-x[i], matrix[i * n + j], x[j])


cdef void solve_weights(Packet* packet, double reg, vd* weights) noexcept nogil:
    # A multiple of (G + reg * trace(G) * I)^-1 1. With G = Z Z' of lower rank, that is
    # 1 - Z (Z'Z + reg * trace(G) * I)^-1 Z' 1.
    cdef Py_ssize_t a, i, j, k = packet.k, d = packet.points.d
    cdef vd* columns = packet.gaps
    cdef vd* shares = packet.work
    cdef vd ridge = dsplat(1e-300)
    memcpy(weights, packet.present, k * sizeof(vd))
    if packet.distances:  # they need not be Euclidean, so G may need its negative part removed
        d = decompose(packet, False, &columns)
        for j in range(d):
            ridge = vfma(shares[j], dsplat(reg), ridge)
        for j in range(d):
            shares[j] = shares[j] / (shares[j] + ridge) * dot(columns + j * k, weights, k, 1)
    elif d < k:
        gather(packet, 0, d)
        for i in range(d):
            shares[i] = dot(columns + i * k, weights, k, 1)
            for j in range(i + 1):
                packet.gram[i * d + j] = dot(columns + i * k, columns + j * k, k, 1)
        solve_ridge(packet.gram, d, reg, shares)
    else:
        form_gram(packet)
        solve_ridge(packet.gram, k, reg, weights)
        return
    for j in range(d):
        for a in range(k):
            weights[a] = vfma(-shares[j], columns[j * k + a], weights[a])


def barycenters(source, double reg, Py_ssize_t start, Py_ssize_t stop, double[::1] out):
    """Write the weights, summing to 1, that best rebuild each centre from its patch's members.

    `source` is (patches, centres, points, whether those hold distances, a scale for them).
    """
    cdef Arena arena = Arena()
    cdef Packet* packet = new_packet(arena, source, start, stop)
    cdef Py_ssize_t i, a, lane
    cdef vd* weights
    cdef vd total
    with nogil:
        for i from start <= i < stop by DLANES:
            select_rows(packet, i, stop)
            weights = packet.work + 2 * packet.k
            solve_weights(packet, reg, weights)
            total = dot(weights, packet.present, packet.k, 1)
            for a in range(packet.k):
                weights[a] = weights[a] / total
            for lane in range(DLANES):
                for a in range(packet.size[lane]):
                    out[packet.patches.start[packet.row[lane]] + a] = lane_of(weights, a, lane)[0]


def local_axes(
    source, bint about_mean, Py_ssize_t start, Py_ssize_t stop, double[:, ::1] values,
    double[:, ::1] vectors,
):
    """Write the top eigenpairs of each patch's Gram matrix, about its centre or its mean.

    `vectors` has a row for each member. Both outputs start as zeros, and stay so past the rank.
    """
    cdef Arena arena = Arena()
    cdef Packet* packet = new_packet(arena, source, start, stop)
    cdef Py_ssize_t i, j, a, r, lane, count, best, row
    cdef vd* found
    with nogil:
        for i from start <= i < stop by DLANES:
            select_rows(packet, i, stop)
            count = decompose(packet, about_mean, &found)
            for lane in range(min(DLANES, stop - i)):
                row = packet.row[lane]
                for r in range(values.shape[1]):
                    best = 0
                    for j in range(count):
                        if lane_of(packet.work, j, lane)[0] > lane_of(packet.work, best, lane)[0]:
                            best = j
                    values[row, r] = lane_of(packet.work, best, lane)[0]
                    lane_of(packet.work, best, lane)[0] = 0
                    for a in range(packet.size[lane] * (values[row, r] > 0)):
                        vectors[packet.patches.start[row] + a, r] = lane_of(
                            found, best * packet.k + a, lane
                        )[0]
