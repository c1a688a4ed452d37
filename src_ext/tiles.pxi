# The register tile behind distance matrices and the neighbour filter.


cdef inline vec add_term(int norm, vec total, vec x, vec y) noexcept nogil:
    if norm == DOT:
        return vfma(x, y, total)
    x = x - y
    if norm == SQEUCLIDEAN:
        return vfma(x, x, total)
    if norm == CITYBLOCK:
        return vabs(x) + total
    return vmax(vabs(x), total)


cdef inline void add_columns(
    int norm, vec* tile, const real* rows, Py_ssize_t stride, const vec* panel,
    Py_ssize_t first, Py_ssize_t last,
) noexcept nogil:
    # Add the terms of columns first:last, for TILE_ROWS rows against a column-major panel.
    cdef Py_ssize_t j, r, c
    cdef vec x
    for j in range(first, last):
        for r in range(TILE_ROWS):
            x = vlike(tile[0], rows[r * stride + j])
            for c in range(TILE_VECS):
                tile[r * TILE_VECS + c] = add_term(
                    norm, tile[r * TILE_VECS + c], x, panel[j * TILE_VECS + c]
                )
