# A k-d tree in preorder: node i's left child is i + 1. Every leaf but the last is full.

cdef enum:
    LEAF = 8

cdef struct Node:
    double cut
    int32_t axis
    int32_t right  # 0 in a leaf
    int32_t first  # its first point, in tree order
    int32_t least_index
