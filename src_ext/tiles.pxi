# The register tile behind distance matrices and the neighbour filter.


cdef inline void add_columns(
    int norm, vec* tile, const real* rows, Py_ssize_t stride, const vec* panel,
    Py_ssize_t first, Py_ssize_t last,
) noexcept nogil:
    # Add the terms of columns first:last, for TILE_ROWS rows against a column-major panel.
    cdef Py_ssize_t j, r, c
    cdef vec x, gap
    for j in range(first, last):
        for r in range(TILE_ROWS):
            x = vlike(tile[0], rows[r * stride + j])
            for c in range(TILE_VECS):
                if norm == DOT:
                    gap = vfma(x, panel[j * TILE_VECS + c], tile[r * TILE_VECS + c])
                else:
                    gap = x - panel[j * TILE_VECS + c]
                    if norm == SQEUCLIDEAN:
                        gap = vfma(gap, gap, tile[r * TILE_VECS + c])
                    elif norm == CITYBLOCK:
                        gap = vabs(gap) + tile[r * TILE_VECS + c]
                    else:
                        gap = vmax(vabs(gap), tile[r * TILE_VECS + c])
                tile[r * TILE_VECS + c] = gap
