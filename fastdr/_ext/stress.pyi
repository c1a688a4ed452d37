from numpy import ndarray

def add_pairs(
    axes: ndarray,
    targets: ndarray,
    weights: ndarray | None,
    scale: float,
    sammon: bool,
    start: int,
    stop: int,
    gradient: ndarray,
) -> tuple[float, float, float, float]: ...
def place(
    axes: ndarray, targets: ndarray, sammon: bool, nearest: ndarray, out: ndarray
) -> None: ...
def distance_moments(
    axes: ndarray, block: ndarray, scale: float, top: int, first: int
) -> ndarray: ...
