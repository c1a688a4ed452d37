"""One step of Adam (Kingma and Ba, 2015), in a single pass."""

from libc.math cimport sqrtf


def step(
    float[::1] weights, const float[::1] gradient, float[:, ::1] moments, float rate, float decay
):
    """Update the two running moments, then the weights, which also shrink by `decay`."""
    cdef Py_ssize_t i
    cdef float* w = &weights[0]
    cdef float* first = &moments[0, 0]
    cdef float* second = &moments[1, 0]
    cdef const float* slope = &gradient[0]
    cdef float g, m
    with nogil:
        for i in range(weights.shape[0]):
            # The tiny terms keep an idle weight's moments from decaying into slow subnormals.
            g = slope[i] + <float>1e-18
            first[i] = m = <float>0.9 * first[i] + <float>0.1 * g
            second[i] = <float>0.999 * second[i] + <float>0.001 * g * g + <float>1e-30
            w[i] -= rate * m / (sqrtf(second[i]) + <float>1e-8) + decay * w[i]
