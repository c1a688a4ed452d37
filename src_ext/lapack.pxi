# BLAS and LAPACK, as SciPy ships them.

from scipy.linalg cimport cython_blas as blas
from scipy.linalg cimport cython_lapack as lapack

ctypedef int blas_int
