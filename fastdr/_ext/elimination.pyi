from numpy import ndarray

def minimum_degree(
    graph: tuple[ndarray, ...], budget: float
) -> tuple[ndarray, ndarray, ndarray, ndarray] | None: ...
