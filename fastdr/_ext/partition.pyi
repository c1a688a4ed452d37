from numpy import ndarray

LEAF_SIZE: int
NODE_BYTES: int

def grow(
    points: ndarray, keys: ndarray, table: ndarray, subtree: tuple[int, int, int], whole: bool
) -> list[tuple[int, int, int]]: ...
def fit_boxes(
    points: ndarray,
    order: ndarray,
    table: ndarray,
    ordered: ndarray,
    boxes: ndarray,
    start: int,
    stop: int,
) -> None: ...
def locate(queries: ndarray, table: ndarray, leaves: ndarray) -> None: ...
