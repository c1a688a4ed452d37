from numpy import ndarray

def shift_rows(X: ndarray, origin: ndarray, scale: float, out: ndarray) -> None: ...
def centre_runs(
    X: ndarray,
    rows: ndarray,
    starts: ndarray,
    weights: ndarray | None,
    scale: float,
    shifts: ndarray,
    out: ndarray,
) -> None: ...
def add_scatter(block: ndarray, scatter: ndarray, scratch: ndarray | None) -> None: ...
def column_sums(X: ndarray, origin: ndarray, scale: float, weights: ndarray | None) -> ndarray: ...
