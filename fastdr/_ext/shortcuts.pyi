from numpy import ndarray

def customize(
    forward: tuple[ndarray, ...],
    backward: tuple[ndarray, ...],
    filled: tuple[ndarray, ...],
    transposed: tuple[ndarray, ...],
) -> list[tuple[ndarray, ndarray]]: ...
