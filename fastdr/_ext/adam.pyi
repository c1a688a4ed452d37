from numpy import ndarray

def step(
    weights: ndarray, gradient: ndarray, moments: ndarray, rate: float, decay: float
) -> None: ...
