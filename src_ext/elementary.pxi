# exp, tanh, log and powers on vectors, to a few units in the last place.


cdef inline vec reduced_expm1(vec x, vec* power) noexcept nogil:
    # exp(x) = power * (1 + result), with power a power of 2. x must be in range.
    cdef vec shift = vlike(x, 6755399441055744.0 if vec is vd else 12582912.0)
    cdef vec rounded = vfma(x, vlike(x, 1.4426950408889634), shift)
    cdef vec whole = rounded - shift
    power[0] = vpow2(rounded)
    # log 2 in two parts; the first has few digits, so that its product is exact.
    x = vfma(whole, vlike(x, -0.693145751953125), x)
    x = vfma(whole, vlike(x, -1.4286068203094173e-06), x)
    cdef int k, terms = 13 if vec is vd else 7
    cdef double factorial = 6227020800.0 if vec is vd else 5040.0
    cdef vec series = vlike(x, 1 / factorial)
    for k in range(terms, 1, -1):
        factorial /= k
        series = vfma(series, x, vlike(x, 1 / factorial))
    return series * x


cdef inline vec vexp(vec x) noexcept nogil:
    # Results too small to be normal numbers become 0.
    cdef vec power, lowest = vlike(x, -708.0 if vec is vd else -87.0)
    cdef vec clamped = vmin(vlike(x, 710.0 if vec is vd else 89.0), vmax(lowest, x))
    cdef vec series = reduced_expm1(clamped, &power)
    return vwhere(vlt(x, lowest), vlike(x, 0), power * (series + vlike(x, 1)))


cdef inline vec vtanh(vec x) noexcept nogil:
    cdef vec power, doubled = vmin(vlike(x, 40), vmax(vlike(x, -40), x + x))
    cdef vec series = reduced_expm1(doubled, &power)
    cdef vec expm1 = vfma(power, series, power - vlike(x, 1))
    cdef vec two = vlike(x, 2)
    return expm1 / (expm1 + two)


cdef inline vec vlog(vec x) noexcept nogil:
    # For positive normal numbers: log m = 2 atanh((m - 1) / (m + 1)), with m near 1.
    cdef vec one = vlike(x, 1), mantissa = vmantissa(x), exponent = vexponent(x)
    cdef vmask high = vlt(vlike(x, 1.4142135623730951), mantissa)
    mantissa = vwhere(high, mantissa * vlike(x, 0.5), mantissa)
    exponent = vwhere(high, exponent + one, exponent)
    cdef vec s = (mantissa - one) / (mantissa + one)
    cdef vec series = vlike(x, 0)
    cdef int k
    for k in range(21 if vec is vd else 9, 0, -2):
        series = vfma(series, s * s, vlike(x, 2.0 / k))
    return vfma(exponent, vlike(x, 0.6931471805599453), series * s)


cdef inline vec vpow(vec x, double p) noexcept nogil:
    # For p >= 0. A negative x gives NaN unless p is whole.
    cdef vec result = vlike(x, 1)
    cdef int64_t bits = <int64_t>min(p, 1e18)
    if bits == p:
        while bits:
            if bits & 1:
                result = result * x
            x, bits = x * x, bits >> 1
        return result
    result = vlog(x)
    result = result * vlike(x, p)
    result = vexp(result)
    return vwhere(vle(x, vlike(x, 0)), vsqrt(x), result)
