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
def scatter_product(
    X: ndarray, mean: ndarray, scale: float, weights: ndarray | None, vectors: ndarray, out: ndarray
) -> None: ...
def sparse_scores(
    rows: tuple[ndarray, ...],
    vectors: ndarray,
    offset: ndarray,
    weights: ndarray | None,
    out: ndarray,
) -> None: ...
def multiply_symmetric(
    matrix: ndarray, start: int, stop: int, vectors: ndarray, squared: bool, out: ndarray
) -> None: ...
def project(X: ndarray, mean: ndarray, axes: ndarray, out: ndarray) -> bool: ...
