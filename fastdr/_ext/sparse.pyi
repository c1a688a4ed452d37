from numpy import ndarray

def measure_edges(
    norm: int,
    p: float,
    queries: tuple[ndarray, ...],
    points: tuple[ndarray, ...],
    d: int,
    pattern: tuple[ndarray, ...],
    out: ndarray,
) -> None: ...
def sum_rows(
    norm: int,
    p: float,
    rows: tuple[ndarray, ...],
    others: tuple[ndarray, ...],
    columns: tuple[ndarray, ...],
    sizes: ndarray,
    other_sizes: ndarray,
    out: ndarray,
) -> None: ...
def column_moments(rows: tuple[ndarray, ...], weights: ndarray, d: int) -> ndarray: ...
