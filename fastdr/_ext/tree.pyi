from numpy import ndarray

def search(
    norm: int,
    parts: tuple[ndarray, ...],
    queries: ndarray | None,
    rows: ndarray,
    homes: ndarray,
    first: int,
    radius: ndarray | None,
    distances: ndarray | None,
    indices: ndarray | None,
) -> tuple[ndarray, int]: ...
