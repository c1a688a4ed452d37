# simd.h for Cython, which is told that the vector types are scalars so that it passes their
# arithmetic on to C. An operation declared for vd takes vf too; assign its result to a typed
# variable before dividing it, or Cython adds a cast.

cdef extern from "simd.h" nogil:
    ctypedef double vd
    ctypedef float vf
    ctypedef unsigned int vmask
    enum:
        DLANES
        FLANES
        TILE_ROWS
        TILE_VECS

    vd dsplat "splat_vd"(double x)
    vf fsplat "splat_vf"(float x)
    vd vlike(vd a, double x)  # x in every lane of a vector of a's type
    vd vmin(vd a, vd b)  # b where either is NaN; vmax too
    vd vmax(vd a, vd b)
    vd vfma(vd a, vd b, vd c)
    vd vabs(vd a)
    vd vsqrt(vd a)
    double vsum(vd a)
    vd vpow2(vd rounded)
    vd vmantissa(vd a)
    vd vexponent(vd a)
    vmask vlt(vd a, vd b)
    vmask vle(vd a, vd b)
    vd vwhere(vmask m, vd a, vd b)
    unsigned int dlanes "lanes_vd"(vmask m)
    unsigned int lanes_lt(vd a, vd b)
    unsigned int lanes_le(vd a, vd b)
    void vtranspose(void* rows)
    vd vwiden(const void* p)
    void vnarrow(void* p, vd a)
    int lowest_bit "__builtin_ctzll"(unsigned long long bits)
    void prefetch "__builtin_prefetch"(const void* p)
    void prefetch_far(const void* p)  # into the outer caches only

ctypedef fused vec:
    vf
    vd
