# Types and memory handling that every kernel family shares.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memcpy, memset

import numpy as np

ctypedef fused real:
    float
    double

# For a second array whose type is independent of the first.
ctypedef fused real2:
    float
    double


@cython.final
cdef class Arena:
    """Scratch memory on cache-line boundaries, freed with the arena."""

    cdef void** last

    cdef void* take(self, Py_ssize_t count, Py_ssize_t size) except NULL:
        cdef void** block = <void**>malloc(count * size + 128)
        if block == NULL:
            raise MemoryError(f"no memory left for {count * size} bytes of scratch space")
        block[0] = self.last
        self.last = block
        return <void*>((<uintptr_t>block + 127) & ~<uintptr_t>63)

    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t size) except NULL:
        return memset(self.take(count, size), 0, count * size)

    def __dealloc__(self):
        cdef void** block
        while self.last != NULL:
            block = self.last
            self.last = <void**>block[0]
            free(block)


@cython.final
cdef class IntList:
    """A list of int32 that grows without the GIL. Running out of memory surfaces in `array`."""

    cdef int32_t* items
    cdef Py_ssize_t size, capacity
    cdef bint failed

    cdef bint reserve(self, Py_ssize_t more) noexcept nogil:
        cdef void* grown
        if self.size + more > self.capacity and not self.failed:
            grown = realloc(self.items, (2 * (self.size + more) + 1024) * 4)
            self.failed = grown == NULL
            if not self.failed:
                self.items = <int32_t*>grown
                self.capacity = 2 * (self.size + more) + 1024
        return not self.failed

    cdef inline void append_pair(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        if self.size + 2 <= self.capacity or self.reserve(2):
            self.items[self.size] = <int32_t>first
            self.items[self.size + 1] = <int32_t>second
            self.size += 2

    cdef array(self):
        if self.failed:
            raise MemoryError(f"no memory left for a list of over {self.size} indices")
        result = np.empty(self.size, np.int32)
        cdef int32_t[::1] view = result
        if self.size:
            memcpy(&view[0], self.items, self.size * 4)
        return result

    def __dealloc__(self):
        free(self.items)


cdef inline int check_interrupt() except -1 with gil:
    # For serial loops that cannot be cut into chunks.
    return PyErr_CheckSignals()
