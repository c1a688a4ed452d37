"""Weighted stress, sum of w (d - target)**2, and its gradient in one pass.

An embedding is axis-major, (k, n), and its rows run on for one more vector. A NaN target is
missing. With `sammon`, each weight is divided by its target, and zero targets are skipped.
"""

from libc.math cimport NAN

include "common.pxi"
include "simd.pxi"

cdef struct Points:
    Py_ssize_t k, stride
    const double* axes
    double* gradient  # of the other ends, or NULL
    double scale  # of the targets
    bint sammon
    double* ratios  # scratch, one for each point

cdef struct Sums:
    double misfit, squares, targets, weight  # of (d - target)**2, d**2, target**2 and 1


cdef inline void add_pulls(
    Py_ssize_t k, vd ratio, const double* y, const double* axes, double* others, Py_ssize_t stride,
    bint mutual, vd* pull,
) noexcept nogil:
    cdef Py_ssize_t c
    cdef vd gap
    for c in range(min(k, 3)):
        gap = ratio * (dsplat(y[c]) - vwiden(axes + c * stride))
        pull[c] = pull[c] + gap
        if mutual:
            vnarrow(others + c * stride, vwiden(others + c * stride) - gap)


cdef inline void add_row(
    Py_ssize_t k, bint sammon, Points* points, const double* y, const real* targets,
    const double* weights, Py_ssize_t count, double* gradient, Sums* sums,
) noexcept nogil:
    # Compare y with the first `count` points. `gradient` gets half of y's.
    cdef vd pull[3]
    cdef vd zero = dsplat(0), misfit = zero, squares = zero, total = zero, mass = zero
    cdef vd target, weight = dsplat(1), known, square, gap, d, ratio
    cdef vmask present
    cdef double last[2][DLANES]
    cdef Py_ssize_t j, c, at, stride = points.stride
    cdef const double* axes = points.axes
    cdef double* others = points.gradient
    cdef bint mutual = others != NULL
    for c in range(3):
        pull[c] = zero
    for j from 0 <= j < count by DLANES:
        if j + DLANES <= count:
            target = vwiden(targets + j)
            if weights != NULL:
                weight = vwiden(weights + j)
        else:
            for c in range(DLANES):
                last[0][c] = targets[j + c] if j + c < count else NAN
                last[1][c] = weights[j + c] if j + c < count and weights != NULL else 1
            target, weight = vwiden(&last[0][0]), vwiden(&last[1][0])
        target, square = target * dsplat(points.scale), dsplat(1e-200)
        present = vlt(dsplat(1e-100), target) if sammon else vle(target, target)
        known, target = vwhere(present, weight, zero), vwhere(present, target, dsplat(1))
        for c in range(k):
            gap = dsplat(y[c]) - vwiden(axes + c * stride + j)
            square = vfma(gap, gap, square)
        d = vsqrt(square)
        if sammon:
            ratio = known / (d * target)
            known = ratio * d
        else:
            ratio = known / d
        gap = d - target
        ratio = ratio * gap
        misfit, squares = vfma(known * gap, gap, misfit), vfma(known, square, squares)
        total, mass = vfma(known * target, target, total), mass + known
        if k <= 3:
            add_pulls(k, ratio, y, axes + j, others + j * mutual, stride, mutual, pull)
        else:
            vnarrow(points.ratios + j, ratio)
    if k <= 3:
        for c in range(k):
            gradient[c] = vsum(pull[c])
    else:  # two axes at a time, whose sums stay in registers
        for c in range(0, k, 2):
            pull[0] = pull[1] = zero
            for j from 0 <= j < count by DLANES:
                at = c * stride + j
                add_pulls(
                    2 if c + 1 < k else 1, vwiden(points.ratios + j), y + c, axes + at,
                    others + at * mutual, stride, mutual, pull,
                )
            gradient[min(c + 1, k - 1)], gradient[c] = vsum(pull[1]), vsum(pull[0])
    sums[0] = Sums(vsum(misfit), vsum(squares), vsum(total), vsum(mass))


cdef void compare(
    Points* points, const double* y, const real* targets, const double* weights, Py_ssize_t count,
    double* gradient, Sums* sums,
) noexcept nogil:
    # Constant arguments give the usual dimensions loops of their own.
    if points.k == 2 and not points.sammon:
        add_row(2, False, points, y, targets, weights, count, gradient, sums)
    elif points.k == 2:
        add_row(2, True, points, y, targets, weights, count, gradient, sums)
    elif points.k == 3:
        add_row(3, points.sammon, points, y, targets, weights, count, gradient, sums)
    else:
        add_row(points.k, points.sammon, points, y, targets, weights, count, gradient, sums)


cdef Points points_of(Arena arena, const double[:, ::1] axes, double scale, bint sammon) except *:
    cdef double* ratios = <double*>arena.take(axes.shape[1], 8)
    return Points(axes.shape[0], axes.shape[1], &axes[0, 0], NULL, scale, sammon, ratios)


def add_pairs(
    const double[:, ::1] axes, const real[::1] targets, const double[::1] weights, double scale,
    bint sammon, Py_ssize_t start, Py_ssize_t stop, double[:, ::1] gradient,
):
    """Sum over the pairs j < i for i in start:stop, which `targets` and `weights` list in order.

    Adds half the gradient to `gradient`. Returns the sums of w (d - target)**2, w d**2,
    w target**2 and w.
    """
    cdef Arena arena = Arena()
    cdef Points points = points_of(arena, axes, scale, sammon)
    cdef double* y = <double*>arena.take(2 * points.k, 8)
    cdef const double* some = NULL
    cdef Py_ssize_t i, c, at = 0
    cdef Sums row, total = Sums(0, 0, 0, 0)
    points.gradient = &gradient[0, 0]
    with nogil:
        for i in range(start, stop):
            for c in range(points.k):
                y[c] = axes[c, i]
            if weights is not None:
                some = &weights[at]
            compare(&points, y, &targets[at], some, i, y + points.k, &row)
            for c in range(points.k):
                gradient[c, i] += y[points.k + c]
            total.misfit, total.squares = total.misfit + row.misfit, total.squares + row.squares
            total.targets, total.weight = total.targets + row.targets, total.weight + row.weight
            at += i
    return total.misfit, total.squares, total.targets, total.weight


cdef double descend(
    Points* points, const double* targets, Py_ssize_t n, double* y, double* work
) noexcept nogil:
    # Barzilai-Borwein steps. Where one fails, the majorisation step is sure to go down.
    cdef Py_ssize_t _, c, k = points.k
    cdef double* slope = work
    cdef double* trial = work + k
    cdef double* new = work + 2 * k
    cdef Sums here, there
    compare(points, y, targets, NULL, n, slope, &here)
    cdef double steep, bend, safe = 1 / here.weight, rate = safe
    for _ in range(500):
        steep = bend = 0
        for c in range(k):
            trial[c], steep = y[c] - rate * slope[c], steep + slope[c] * slope[c]
        if steep * safe <= 1e-20 * here.targets:
            break
        compare(points, trial, targets, NULL, n, new, &there)
        if rate > safe and not there.misfit <= here.misfit * (1 + 1e-14):
            rate = max(safe, rate / 4)
            continue
        for c in range(k):
            bend += slope[c] * (slope[c] - new[c])
            y[c], slope[c] = trial[c], new[c]
        here, rate = there, max(safe, rate * steep / bend) if bend > 0 else 4 * rate
    return here.misfit


def place(
    const double[:, ::1] axes, const double[:, ::1] targets, bint sammon,
    const int64_t[:, ::1] nearest, double[:, ::1] out,
):
    """Put each new point where its stress against the fixed ones is least.

    The descent starts from each of its `nearest` points, then from the best result's mirror image
    in their mean, since a point with few known pairs can settle on the wrong side of them.
    """
    cdef Arena arena = Arena()
    cdef Points points = points_of(arena, axes, 1, sammon)
    cdef Py_ssize_t i, s, t, c, k = points.k, starts = nearest.shape[1]
    cdef double* y = <double*>arena.take(4 * k, 8)
    cdef double best, misfit
    with nogil:
        for i in range(targets.shape[0]):
            best = INFINITY
            for s in range(starts + 1):
                for c in range(k):
                    y[c] = axes[c, nearest[i, s]] if s < starts else -out[i, c]
                    for t in range(starts * (s == starts)):
                        y[c] += 2 * axes[c, nearest[i, t]] / starts
                misfit = descend(&points, &targets[i, 0], targets.shape[1], y, y + k)
                if s == 0 or misfit < best * (1 - 1e-9):
                    best = misfit
                    memcpy(&out[i, 0], y, k * 8)


cdef inline void add_moments(vd* sums, vd x, vd target) noexcept nogil:
    sums[0], sums[1], sums[2] = sums[0] + x, vfma(x, x, sums[1]), vfma(x, target, sums[2])


def distance_moments(
    const double[:, ::1] axes, const real[:, :] block, double scale, Py_ssize_t top,
    Py_ssize_t first,
):
    """Sum x, x**2 and x t over the pairs j < i, for the rows i from `top` on that `block` holds.

    The targets t are its entries times `scale`. The result has a row for x = t, then one for x the
    distance in each number of axes from `first` up.
    """
    cdef Py_ssize_t i, j, c, at, k = axes.shape[0], count = k + 2 - first
    cdef Arena arena = Arena()
    cdef vd* sums = <vd*>arena.zeros(3 * count, sizeof(vd))
    cdef double last[2][DLANES]
    cdef vd target, present, square, x
    with nogil:
        for i in range(top, top + block.shape[0]):
            present = dsplat(1)
            for j from 0 <= j < i by DLANES:
                if j + DLANES <= i:
                    target = vwiden(&block[i - top, j])
                else:
                    for c in range(DLANES):
                        last[0][c] = block[i - top, j + c] if j + c < i else 0
                        last[1][c] = j + c < i
                    target, present = vwiden(&last[0][0]), vwiden(&last[1][0])
                target, square = target * dsplat(scale), dsplat(0)
                add_moments(sums, target, target)
                for c in range(k):
                    x = dsplat(axes[c, i]) - vwiden(&axes[c, j])
                    square, at = vfma(x, x, square), c + 2 - first
                    if at > 0:
                        add_moments(sums + 3 * at, vsqrt(square) * present, target)
    return np.array([vsum(sums[c]) for c in range(3 * count)]).reshape(count, 3)
