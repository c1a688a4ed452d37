/* One register of doubles (vd) or floats (vf), as wide as the compiler's flags allow.
 * Arithmetic is C's own; this file adds the operations that C has no operator for. */
#ifndef FASTDR_SIMD_H
#define FASTDR_SIMD_H
#include <math.h>
#include <stdint.h>

/* Register tiles stay in registers only if every helper that touches them is inlined. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#define OP static CYTHON_INLINE

#if defined(__AVX512F__)
#define VBYTES 64
#define X86(op) _mm512_##op
#elif defined(__AVX2__)
#define VBYTES 32
#define X86(op) _mm256_##op
#else
#define VBYTES 16
#ifdef __SSE2__
#define X86(op) _mm_##op
#endif
#endif
#ifdef X86
#include <immintrin.h>
#endif

/* A tile of TILE_ROWS x TILE_VECS accumulators fills three quarters of the registers. */
enum { DLANES = VBYTES / 8, FLANES = VBYTES / 4, TILE_ROWS = 6, TILE_VECS = VBYTES == 64 ? 4 : 2 };

#define VECTOR(name, type, bytes) \
    typedef type name __attribute__((vector_size(bytes), aligned(4), may_alias))
VECTOR(vd, double, VBYTES);
VECTOR(vf, float, VBYTES);
VECTOR(vhalf, float, VBYTES / 2);
VECTOR(vd_bits, int64_t, VBYTES);
VECTOR(vf_bits, int32_t, VBYTES);
#define BY_TYPE(op, v) _Generic((v), vd: op##_vd, vf: op##_vf)

/* Comparisons give a vmask, which combines with & and |. `lanes` has a bit for each true lane. */
#if VBYTES == 64
typedef unsigned vmask;
#define COMPARISONS(V, s) \
    OP vmask lt_##V(V a, V b) { return X86(cmp_##s##_mask)(a, b, _CMP_LT_OQ); } \
    OP vmask le_##V(V a, V b) { return X86(cmp_##s##_mask)(a, b, _CMP_LE_OQ); } \
    OP V where_##V(vmask m, V a, V b) { return X86(mask_blend_##s)(m, b, a); } \
    OP unsigned lanes_##V(vmask m) { return m; }
#else
typedef vf_bits vmask;
#if VBYTES == 32
#define BLEND(V, s) X86(blendv_##s)(b, a, (V)m)
#else
#define BLEND(V, s) (V)((m & (vmask)a) | (~m & (vmask)b))
#endif
#ifdef X86
#define LANE_BITS(V, s) return X86(movemask_##s)((V)m)
#else
#define LANE_BITS(V, s) \
    unsigned bits = 0; \
    for (unsigned i = 0; i < sizeof(V) / sizeof(((V)m)[0]); i++) \
        bits |= (((V##_bits)m)[i] & 1) << i; \
    return bits
#endif
#define COMPARISONS(V, s) \
    OP vmask lt_##V(V a, V b) { return (vmask)(a < b); } \
    OP vmask le_##V(V a, V b) { return (vmask)(a <= b); } \
    OP V where_##V(vmask m, V a, V b) { return BLEND(V, s); } \
    OP unsigned lanes_##V(vmask m) { LANE_BITS(V, s); }
#endif
COMPARISONS(vd, pd)
COMPARISONS(vf, ps)

#ifdef X86
#define ELEMENTARY(V, s, root) \
    OP V min_##V(V a, V b) { return X86(min_##s)(a, b); } \
    OP V max_##V(V a, V b) { return X86(max_##s)(a, b); } \
    OP V sqrt_##V(V a) { return X86(sqrt_##s)(a); }
#else
#define ELEMENTARY(V, s, root) \
    OP V min_##V(V a, V b) { return where_##V(lt_##V(a, b), a, b); } \
    OP V max_##V(V a, V b) { return where_##V(lt_##V(b, a), a, b); } \
    OP V sqrt_##V(V a) { \
        for (unsigned i = 0; i < sizeof(V) / sizeof(a[0]); i++) a[i] = root(a[i]); \
        return a; \
    }
#endif
ELEMENTARY(vd, pd, sqrt)
ELEMENTARY(vf, ps, sqrtf)

#if VBYTES > 16
#define FMA(s) X86(fmadd_##s)(a, b, c)
#else
#define FMA(s) (a * b + c)
#endif

/* Indices that interleave the low or the high halves of two vectors of n lanes. */
#define ZIP2(i, n) i, i + n
#define ZIP4(i, n) ZIP2(i, n), ZIP2(i + 1, n)
#define ZIP8(i, n) ZIP4(i, n), ZIP4(i + 2, n)
#define ZIP16(i, n) ZIP8(i, n), ZIP8(i + 4, n)
#ifdef __clang__
#define SHUFFLE(V, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(V, a, b, ...) __builtin_shuffle(a, b, (V##_bits){__VA_ARGS__})
#endif

/* `pow2` takes an integer exponent that was rounded by adding 1.5 * 2^digits. */
#define PORTABLE(V, T, s, n, digits, bias) \
    OP V splat_##V(T x) { return x - (V){0}; } \
    OP V fma_##V(V a, V b, V c) { return FMA(s); } \
    OP V abs_##V(V a) { return (V)((V##_bits)a & ~(V##_bits)splat_##V(-0.0)); } \
    OP V pow2_##V(V rounded) { return (V)(((V##_bits)rounded + bias) << digits); } \
    OP V mantissa_##V(V a) { \
        return (V)(((V##_bits)a & ~(V##_bits)splat_##V(INFINITY)) | (V##_bits)splat_##V(1)); \
    } \
    OP V exponent_##V(V a) { \
        V shift = splat_##V((T)(1LL << digits)); \
        return (V)(((V##_bits)a >> digits) | (V##_bits)shift) - (shift + bias); \
    } \
    OP T sum_##V(V a) { \
        _Pragma("GCC unroll 4") for (int step = 1; step < n; step *= 2) \
            a = SHUFFLE(V, a, a, ZIP##n(0, n)) + SHUFFLE(V, a, a, ZIP##n(n / 2, n)); \
        return a[0]; \
    } \
    OP void transpose_##V(V *rows) { \
        V zipped[n]; \
        _Pragma("GCC unroll 4") for (int step = 1; step < n; step *= 2) { \
            _Pragma("GCC unroll 8") for (int i = 0; i < n / 2; i++) { \
                zipped[2 * i] = SHUFFLE(V, rows[i], rows[i + n / 2], ZIP##n(0, n)); \
                zipped[2 * i + 1] = SHUFFLE(V, rows[i], rows[i + n / 2], ZIP##n(n / 2, n)); \
            } \
            _Pragma("GCC unroll 16") for (int i = 0; i < n; i++) rows[i] = zipped[i]; \
        } \
    }
#if VBYTES == 64
PORTABLE(vd, double, pd, 8, 52, 1023)
PORTABLE(vf, float, ps, 16, 23, 127)
#elif VBYTES == 32
PORTABLE(vd, double, pd, 4, 52, 1023)
PORTABLE(vf, float, ps, 8, 23, 127)
#else
PORTABLE(vd, double, pd, 2, 52, 1023)
PORTABLE(vf, float, ps, 4, 23, 127)
#endif

#define vmin(a, b) BY_TYPE(min, a)(a, b)
#define vmax(a, b) BY_TYPE(max, a)(a, b)
#define vfma(a, b, c) BY_TYPE(fma, a)(a, b, c)
#define vabs(a) BY_TYPE(abs, a)(a)
#define vsqrt(a) BY_TYPE(sqrt, a)(a)
#define vsum(a) BY_TYPE(sum, a)(a)
#define vpow2(a) BY_TYPE(pow2, a)(a)
#define vmantissa(a) BY_TYPE(mantissa, a)(a)
#define vexponent(a) BY_TYPE(exponent, a)(a)
#define vlike(a, x) BY_TYPE(splat, a)(x)
#define vlt(a, b) BY_TYPE(lt, a)(a, b)
#define vle(a, b) BY_TYPE(le, a)(a, b)
#define vwhere(m, a, b) BY_TYPE(where, a)(m, a, b)
#define lanes_lt(a, b) BY_TYPE(lanes, a)(vlt(a, b))
#define lanes_le(a, b) BY_TYPE(lanes, a)(vle(a, b))
#define vtranspose(rows) BY_TYPE(transpose, (rows)[0])(rows)

#define prefetch_far(p) __builtin_prefetch(p, 0, 2)

/* Move DLANES values between a vd and memory of either float type. */
OP vd widen_double(const double *p) { return *(const vd *)p; }
#if VBYTES > 16
OP vd widen_float(const float *p) { return X86(cvtps_pd)(*(const vhalf *)p); }
#else
OP vd widen_float(const float *p) { return (vd){p[0], p[1]}; }
#endif
OP void narrow_double(double *p, vd a) { *(vd *)p = a; }
OP void narrow_float(float *p, vd a) { *(vhalf *)p = __builtin_convertvector(a, vhalf); }
#define vwiden(p) _Generic(*(p), double: widen_double, float: widen_float)(p)
#define vnarrow(p, a) _Generic(*(p), double: narrow_double, float: narrow_float)(p, a)

#endif
