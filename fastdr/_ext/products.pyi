from numpy import ndarray

def multiply(rows: ndarray, vectors: ndarray, squared: bool, out: ndarray) -> None: ...
def multiply_extended(
    geodesics: ndarray,
    start: ndarray,
    via: ndarray,
    step: ndarray,
    queries: ndarray,
    vectors: ndarray,
    out: ndarray,
) -> None: ...
