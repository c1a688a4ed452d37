"""The steps of blocked Floyd-Warshall, as min-plus products in register tiles."""

include "common.pxi"
include "simd.pxi"

cdef enum:
    WIDTH = TILE_VECS * DLANES

TILE_WIDTH = WIDTH


def close_block(double[:, ::1] matrix, Py_ssize_t first, Py_ssize_t last):
    """Plain Floyd-Warshall within one diagonal block. False if it finds a negative cycle."""
    cdef Py_ssize_t i, j, k
    cdef double to_pivot
    cdef double* row
    cdef const double* pivot
    with nogil:
        for k in range(first, last):
            if matrix[k, k] < 0:
                with gil:
                    return False
            for i in range(first, last):
                row, pivot, to_pivot = &matrix[i, 0], &matrix[k, 0], matrix[i, k]
                if i != k:
                    for j in range(first, last):
                        row[j] = min(row[j], to_pivot + pivot[j])
    return True


def pack(const double[:, ::1] rows, double[:, :, ::1] panels):
    """Copy rows into panels of TILE_WIDTH columns. The last overlaps the one before it."""
    cdef Py_ssize_t p, k
    with nogil:
        for p in range(panels.shape[0]):
            for k in range(rows.shape[0]):
                memcpy(&panels[p, k, 0], &rows[k, min(p * WIDTH, rows.shape[1] - WIDTH)], WIDTH * 8)


def lower_rows(double[:, ::1] rows, const double[:, :, ::1] panels, Py_ssize_t first):
    """rows = min(rows, rows[:, pivots] (x) pivot rows), for the packed pivots from `first` on.

    Taking a minimum twice does no harm, so ragged tiles repeat a row or overlap columns.
    """
    cdef Py_ssize_t _, i, p, k, r, c, column, count = rows.shape[0], depth = panels.shape[1]
    cdef Arena arena = Arena()
    cdef double* left = <double*>arena.take((count + TILE_ROWS) * depth, 8)
    cdef const double* to_pivot
    cdef const vd* right
    cdef vd* target[TILE_ROWS]
    cdef vd tile[TILE_ROWS][TILE_VECS]
    cdef vd one = dsplat(1 if depth else 0)  # opaque, so that the FMA below is not folded away
    with nogil:
        for i from 0 <= i < count by TILE_ROWS:
            for k in range(depth):
                for r in range(TILE_ROWS):
                    left[i * depth + k * TILE_ROWS + r] = rows[min(i + r, count - 1), first + k]
        for i from 0 <= i < count by TILE_ROWS:
            for p in range(panels.shape[0]):
                column = min(p * WIDTH, rows.shape[1] - WIDTH)
                for r in range(TILE_ROWS):
                    target[r] = <vd*>&rows[min(i + r, count - 1), column]
                    for c in range(TILE_VECS):
                        tile[r][c] = target[r][c]
                        prefetch(target[r] + TILE_VECS + c)
                to_pivot, right = left + i * depth, <const vd*>&panels[p, 0, 0]
                for _ in range(depth):
                    for r in range(TILE_ROWS):
                        for c in range(TILE_VECS):
                            # Adding on the multipliers leaves the adders free for the minima.
                            tile[r][c] = vmin(tile[r][c], vfma(right[c], one, dsplat(to_pivot[r])))
                    to_pivot += TILE_ROWS
                    right += TILE_VECS
                for r in range(TILE_ROWS):
                    for c in range(TILE_VECS):
                        target[r][c] = tile[r][c]
