from numpy import ndarray

def measure_edges(
    norm: int,
    p: float,
    queries: ndarray,
    points: ndarray,
    pattern: tuple[ndarray, ...],
    out: ndarray,
) -> None: ...
def measure_all(
    norm: int, p: float, queries: ndarray, points: ndarray, first: int, last: int, out: ndarray
) -> None: ...
def select(block: ndarray, own: int, distances: ndarray, indices: ndarray) -> None: ...
def sort_rows(start: ndarray, head: ndarray, weight: ndarray, wanted: int) -> None: ...
